"""Spaces, and the models that are pinned to their roles."""

from tests.support.surfsense.accounts import Accounts
from tests.support.surfsense.routing import Refusal

MODELS = {-1: "mock-chat", -2: "mock-vision", -3: "openai/gpt-5", -4: "google/gemini-2.5-pro"}


class Spaces(Accounts):
    def __init__(self, dialect):
        super().__init__(dialect)
        self.spaces, self.models = {}, dict(MODELS)
        self.routes |= {
            f"GET /{dialect}": lambda r: [self.shown(s) | {"is_owner": True} for s in self.spaces.values()],
            f"POST /{dialect}": self.make_space,
            rf"GET /{dialect}/(\d+)": self.get_space,
            rf"DELETE /{dialect}/(\d+)": self.delete_space,
        }
        if self.new:
            self.routes |= {
                r"(?:GET|PUT) /workspaces/(\d+)/model-roles": self.roles,
                r"PUT /workspaces/(\d+)/api-access": self.set_api_access,
                "POST /model-connections": self.add_model,
                "GET /global-model-connections": self.connections,
            }
        else:
            vision_models = {-1: "mock-vision", -2: MODELS[-4], -3: MODELS[-3]}
            self.routes |= {
                r"(?:GET|PUT) /search-spaces/(\d+)/llm-preferences": self.roles,
                "POST /new-llm-configs": self.add_model,
                "GET /global-new-llm-configs": lambda r: self.configs(MODELS),
                "GET /global-vision-llm-configs": lambda r: self.configs(vision_models),
            }

    def space(self, request, number):
        space = self.spaces.get(int(number))
        if space is None or not (request.token in self.access or space.get("api_access_enabled")):
            raise Refusal(403, "You don't have access to this space")
        return space

    def shown(self, space):
        return {key: space[key] for key in ("id", "name", "description")}

    def make_space(self, request):
        self.interactive(request)
        names = (
            ("chat_model_id", "vision_model_id")
            if self.new
            else ("agent_llm_id", "vision_llm_config_id", "document_summary_llm_id")
        )
        space = {"id": next(self.ids), "description": None, **request.json, "roles": dict.fromkeys(names, 0)}
        self.spaces[space["id"]] = space
        return self.shown(space)

    def get_space(self, request, number):
        space = self.space(request, number)
        if space["name"].startswith("[DELETING]"):
            del self.spaces[number]
        return self.shown(space)

    def delete_space(self, request, number):
        space = self.space(request, number)
        space["name"] = f"[DELETING] {space['name']}"
        return {"message": "deleted"}

    def set_api_access(self, request, number):
        self.spaces[number].update(request.json)
        return self.shown(self.spaces[number])

    def connections(self, request):
        self.interactive(request)
        models = [
            {"id": n, "model_id": name, "supports_chat": True, "supports_image_input": n != -1}
            for n, name in MODELS.items()
        ]
        return [{"provider": "openai", "models": [model]} for model in models]

    def configs(self, models):
        return [
            {"id": n, "model_name": name, "is_auto_mode": not n} for n, name in ({0: "auto"} | models).items()
        ]

    def add_model(self, request):
        number = next(self.ids)
        self.models[number] = (
            request.json["models"][0]["model_id"] if self.new else request.json["model_name"]
        )
        return {"models": [{"id": number}]} if self.new else {"id": number}

    def roles(self, request, number):
        roles, asked = self.space(request, number)["roles"], request.json if request.body else {}
        if self.new and (set(asked.values()) - set(self.models) or asked.get("vision_model_id") == -1):
            raise Refusal(400, "Selected model is not available")
        roles.update(asked)
        if self.new:
            return roles
        return roles | {
            "agent_llm": {"id": roles["agent_llm_id"]} if roles["agent_llm_id"] in {0, *self.models} else None
        }
