"""Calls a web API with a token that it never sees: the gateway adds it. See github-agent.toml."""

import re
from dataclasses import dataclass

from skep import Agent, Reject, config, http

agent = Agent("Looks things up on GitHub")


@dataclass
class Issue:
    number: int
    title: str
    url: str


@agent.skill(examples=["python/cpython"])
def issues(repository: str) -> list[Issue]:
    """Lists a repository's newest open issues.

    Args:
        repository: The owner and the name, such as python/cpython.
    """
    # The token goes with every request, so a caller must not get to choose the path.
    if not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", repository, re.ASCII):
        raise Reject("name a repository as OWNER/NAME")
    response = http.get(
        f"{config.get('api_url', 'https://api.github.com')}/repos/{repository}/issues",
        params={"per_page": 10},
        headers={"Accept": "application/vnd.github+json", "User-Agent": "skep-github-agent"},
    )
    if response.status == 404:
        raise Reject(f"there is no repository {repository}")
    found = response.raise_for_status().json()
    # GitHub counts pull requests as issues.
    found = [each for each in found if "pull_request" not in each]
    return [Issue(each["number"], each["title"], each["html_url"]) for each in found]
