"""Signing in, tokens, and the user's memory note."""

from tests.support.servers import Answer
from tests.support.surfsense.routing import Refusal, Routing, form_of

EMAIL, PASSWORD = "bench@example.com", "correct-horse-battery"


class Accounts(Routing):
    def __init__(self, dialect):
        super().__init__(dialect)
        self.users, self.logins, self.now = {EMAIL: PASSWORD}, 0, 0
        self.access, self.refresh, self.personal = set(), {}, {}
        self.memory = ""
        self.open_routes |= {
            "POST /auth/register": self.register,
            "POST /auth/jwt/login": self.form_login,
            "POST /auth/jwt/refresh": self.renew,
        }
        self.routes |= {
            "GET /verify-token": lambda r: {"message": "Token is valid"},
            "GET /users/me": lambda r: {"is_active": True},
            "(?:GET|PUT) /users/me/memory": self.remember,
        }
        if self.new:
            self.open_routes["POST /auth/desktop/login"] = lambda r: self.log_in(
                r.json["email"], r.json["password"]
            )
            self.routes["POST /pats"] = self.make_personal
            self.routes[r"DELETE /pats/(\d+)"] = self.delete_personal

    def accepts(self, token):
        return token in self.access or token in self.personal.values()

    def register(self, request):
        if request.json["email"] in self.users:
            raise Refusal(400, "REGISTER_USER_ALREADY_EXISTS")
        self.users[request.json["email"]] = request.json["password"]
        return Answer({"email": request.json["email"]}, 201)

    def issue(self):
        pair = {
            "access_token": f"access-token-{next(self.ids)}-x",
            "refresh_token": f"refresh-token-{next(self.ids)}-x",
        }
        self.access.add(pair["access_token"])
        self.refresh[pair["refresh_token"]] = None
        return pair | {"token_type": "bearer"}

    def log_in(self, email, password):
        self.logins += 1
        if self.logins > 5:
            raise Refusal(429, "Too many requests", {"Retry-After": "1 minute"} if self.new else {})
        if self.users.get(email) != password:
            raise Refusal(400, "LOGIN_BAD_CREDENTIALS")
        return self.issue()

    def form_login(self, request):
        form = form_of(request)[0]
        pair = self.log_in(form["username"], form["password"])
        return Answer({"authenticated": True}, headers={"Set-Cookie": "refresh=x"}) if self.new else pair

    def renew(self, request):
        token = request.json["refresh_token"]
        if token in self.refresh and self.refresh[token] is None:
            pair = self.issue()
            self.refresh[token] = (self.now, pair)
            return pair
        if token in self.refresh:
            spent_at, successor = self.refresh[token]
            if self.new and self.now - spent_at <= 45:
                return successor | {"refresh_token": None}
            self.refresh.pop(successor["refresh_token"], None)
        raise Refusal(401, "Invalid or expired refresh token")

    def make_personal(self, request):
        number = next(self.ids)
        self.personal[number] = f"ss_pat_secret{number}x"
        return {"id": number, "token": self.personal[number]}

    def delete_personal(self, request, number):
        del self.personal[number]
        return Answer(status=204)

    def interactive(self, request):
        if request.token not in self.access:
            raise Refusal(403, "This action requires an interactive session")

    def remember(self, request):
        self.memory = request.json["memory_md"] if request.body else self.memory
        return {"memory_md": self.memory}
