"""Issues, comments and merges, as GitHub's OpenAPI description (@octokit/openapi 24) has them."""

import itertools
from datetime import UTC, datetime

from tests.providers.fakes.server import Fake, Reply

TOKEN = "github-test-token"
BOT = "oncely-bot"
REPO = "/repos/acme/shop"
NOT_FOUND = Reply(404, {"message": "Not Found"})
TIME = "%Y-%m-%dT%H:%M:%SZ"


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class GitHub(Fake):
    routes = {
        "GET /user": "get_user",
        f"POST {REPO}/issues": "create_issue",
        f"GET {REPO}/issues": "list_issues",
        rf"GET {REPO}/issues/(\d+)": "get_issue",
        rf"PATCH {REPO}/issues/(\d+)": "update_issue",
        rf"POST {REPO}/issues/(\d+)/comments": "create_comment",
        rf"GET {REPO}/issues/(\d+)/comments": "list_comments",
        f"GET {REPO}/issues/comments": "list_all_comments",
        rf"GET {REPO}/issues/comments/(\d+)": "get_comment",
        rf"DELETE {REPO}/issues/comments/(\d+)": "delete_comment",
        rf"GET {REPO}/pulls/(\d+)": "get_pull",
        rf"PUT {REPO}/pulls/(\d+)/merge": "merge",
    }

    def __init__(self):
        super().__init__()
        self.issues, self.comments, self.pulls = {}, {}, {}
        self._ids = itertools.count(9000)
        self.login = BOT
        self.can_push = True
        self.is_renamed = False
        # The numbers of issues that lists do not show yet.
        self.unlisted = set()

    def route(self, request):
        # GitHub hides a private repository from a caller without access.
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return NOT_FOUND
        if not request.headers["User-Agent"]:
            return Reply(403, {"message": "Request forbidden by administrative rules."})
        if self.is_renamed and request.path.startswith(REPO):
            place = {"Location": self.url + request.path.replace(REPO, "/repositories/1")}
            return Reply(
                301 if request.method == "GET" else 307, {"message": "Moved Permanently"}, place
            )
        return super().route(request)

    def get_user(self, request):
        if self.login.endswith("[bot]"):
            return Reply(403, {"message": "Resource not accessible by integration"})
        return Reply(200, user(self.login))

    def add_issue(self, title, body=None, author=None, **more):
        number = len(self.issues) + 1
        self.issues[number] = self._authored(body, author) | {
            "number": number,
            "title": title,
            "state": "open",
            "labels": [],
            "assignees": [],
            **more,
        }
        return self.issues[number]

    def add_comment(self, number, body, author=None):
        comment = self._authored(body, author) | {"issue_url": f"{self.url}{REPO}/issues/{number}"}
        self.comments[comment["id"]] = comment
        return comment

    def add_pull(self, head):
        issue = self.add_issue("Fix the basket", author="contributor", pull_request={})
        self.pulls[issue["number"]] = issue | {
            "head": {"sha": head, "ref": "fix"},
            "base": {"ref": "main"},
            "draft": False,
            "mergeable": True,
            "merged": False,
            "merged_by": None,
            # Until the merge, this names a trial merge commit.
            "merge_commit_sha": "0" * 40,
        }
        return self.pulls[issue["number"]]

    def create_issue(self, request):
        sent = request.json
        issue = self.add_issue(sent["title"], sent["body"])
        if self.can_push:
            # Names ignore case, and come back as the repository spells them.
            issue["labels"] = [{"name": name.lower()} for name in sent.get("labels", ())]
            issue["assignees"] = [user(name.lower()) for name in sent.get("assignees", ())]
        return Reply(201, issue)

    def list_issues(self, request):
        state = request.query.get("state", "open")
        issues = [issue for issue in self.issues.values() if state in ("all", issue["state"])]
        issues = [issue for issue in issues if issue["number"] not in self.unlisted]
        if request.query.get("direction", "desc") == "desc":
            issues.reverse()
        return self._page(request, issues)

    def get_issue(self, request, number):
        return Reply(200, self.issues[int(number)]) if int(number) in self.issues else NOT_FOUND

    def update_issue(self, request, number):
        self.issues.get(int(number), {}).update(request.json)
        return self.get_issue(request, number)

    def create_comment(self, request, number):
        if int(number) not in self.issues:
            return NOT_FOUND
        return Reply(201, self.add_comment(number, request.json["body"]))

    def list_comments(self, request, number):
        comments = self.comments.values()
        return self._page(request, [c for c in comments if c["issue_url"].endswith(f"/{number}")])

    def list_all_comments(self, request):
        return self._page(request, list(self.comments.values()))

    def get_comment(self, request, comment_id):
        comment = self.comments.get(int(comment_id))
        return Reply(200, comment) if comment else NOT_FOUND

    def delete_comment(self, request, comment_id):
        return Reply(204) if self.comments.pop(int(comment_id), None) else NOT_FOUND

    def get_pull(self, request, number):
        return Reply(200, self.pulls[int(number)]) if int(number) in self.pulls else NOT_FOUND

    def merge(self, request, number):
        pull = self.pulls[int(number)]
        if pull["merged"] or not pull["mergeable"]:
            return Reply(405, {"message": "Pull Request is not mergeable"})
        if request.json.get("sha", pull["head"]["sha"]) != pull["head"]["sha"]:
            return Reply(409, {"message": "Head branch was modified."})
        pull.update(merged=True, state="closed", merged_by=user(self.login))
        pull["merge_commit_sha"] = "c" * 40
        return Reply(200, {"sha": "c" * 40, "merged": True, "message": "Successfully merged"})

    def _authored(self, body, author):
        now = datetime.now(UTC).strftime(TIME)
        return {
            "id": next(self._ids),
            "body": body,
            "user": user(author or self.login),
            "created_at": now,
            "updated_at": now,
        }

    def _page(self, request, items):
        if since := request.query.get("since"):
            datetime.strptime(since, TIME).replace(tzinfo=UTC)
            items = [item for item in items if item["updated_at"] > since]
        size = min(int(request.query.get("per_page", 30)), 100)
        page = int(request.query.get("page", 1))
        links = {"prev": page - 1} if page > 1 else {}
        if len(items) > page * size:
            links["next"] = page + 1
        link = ", ".join(
            f'<{self.url}/repositories/1/issues?page={number}>; rel="{relation}"'
            for relation, number in links.items()
        )
        return Reply(200, items[(page - 1) * size : page * size], {"Link": link} if link else {})
