from agent import agent
from skep.http import Response
from skep.testing import Host


def test_lists_issues_without_pull_requests():
    def github(request):
        assert request.url == "http://localhost/repos/python/cpython/issues?per_page=10"
        issue = {"number": 7, "title": "Crash", "html_url": "https://example.com/7"}
        return [issue, {**issue, "pull_request": {}}]

    turn = Host(agent, config={"api_url": "http://localhost"}, http=github).send("python/cpython")
    assert turn.data == [{"number": 7, "title": "Crash", "url": "https://example.com/7"}]


def test_a_bad_token_fails_the_task():
    host = Host(agent, http=lambda request: Response(401, body=b"Bad credentials"))
    assert host.send("a/b").failure == "failed: the server answered 401: Bad credentials"


def test_only_a_repository_name_reaches_the_path():
    for text in ("../user", "a/..", "a/b?x=", "cpython"):
        assert Host(agent).send(text).rejection == "name a repository as OWNER/NAME"
