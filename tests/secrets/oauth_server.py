"""Authlib's authorization server, with rotating refresh tokens, and an API that it protects."""

import threading
from dataclasses import dataclass

from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import ClientMixin, TokenMixin, grants
from flask import Flask, request
from werkzeug.serving import WSGIRequestHandler, make_server

CLIENT_SECRET, FIRST_TOKEN = "client-secret-51d0", "first-refresh-token-77aa"


class Client(ClientMixin):
    def check_client_secret(self, secret):
        return secret == CLIENT_SECRET

    def check_endpoint_auth_method(self, method, endpoint):
        return True

    def check_grant_type(self, grant_type):
        return grant_type == "refresh_token"

    def get_allowed_scope(self, scope):
        return scope


@dataclass
class Issued(TokenMixin):
    refresh_token: str
    access_token: str = ""
    is_spent: bool = False

    def check_client(self, client):
        return True

    def get_scope(self):
        return "notes"


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class OAuthServer:
    def __init__(self):
        self.tokens = [Issued(FIRST_TOKEN)]
        self.presented, self.notes = [], []
        self.accepts_spent_tokens = False
        # Called once a token request has had its effect. What it returns replaces the answer.
        self.after_refresh = lambda: None
        app = Flask(__name__)
        app.config["OAUTH2_REFRESH_TOKEN_GENERATOR"] = True
        self._server = AuthorizationServer(app, lambda _: Client(), self._save)
        self._server.register_grant(self._grant())
        app.post("/token")(self._token)
        app.post("/notes")(self._note)
        self._http = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet)
        self.url = f"http://127.0.0.1:{self._http.port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()

    def expire_access(self):
        for token in self.tokens:
            token.access_token = ""

    def _grant(self):
        server = self

        class Rotating(grants.RefreshTokenGrant):
            INCLUDE_NEW_REFRESH_TOKEN = True

            def authenticate_refresh_token(self, text):
                server.presented.append(text)
                good = (t for t in server.tokens if server.accepts_spent_tokens or not t.is_spent)
                return next((token for token in good if token.refresh_token == text), None)

            def authenticate_user(self, credential):
                return "the customer"

            def revoke_old_credential(self, credential):
                credential.is_spent = True

        return Rotating

    def _save(self, token, _request):
        self.tokens.append(Issued(token["refresh_token"], token["access_token"]))

    def _token(self):
        answer = self._server.create_token_response()
        return self.after_refresh() or answer

    def _note(self):
        if request.authorization.token not in [token.access_token for token in self.tokens]:
            return {"error": "invalid_token"}, 401
        self.notes.append(request.json["text"])
        return {"id": f"note_{len(self.notes)}", "echo": [vars(token) for token in self.tokens]}


def notes_contract(url, **changes):
    grant = {
        "token_url": f"{url}/token",
        "client_id": "oncely",
        "client_secret": "${account.CLIENT_SECRET}",
        "refresh_token": "${account.REFRESH_TOKEN}",
    }
    return {
        "name": "notes.add",
        "effect": "write",
        "account": "acme",
        "arguments": {"type": "object", "properties": {"text": {"type": "string"}}},
        "http": {"base_url": url, "oauth2": grant},
        "call": {"path": "/notes", "json": {"text": "{{ args.text }}"}},
        **changes,
    }
