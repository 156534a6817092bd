"""npm's `@modelcontextprotocol/sdk`, on every route. The tests are in client.test.js."""


def test_the_npm_client(any_route):
    any_route.run_npm_tests()
