"""Signing a request to Bedrock with an AWS access key."""

import os
from importlib.util import find_spec

from evalkit.errors import missing_extra
from evalkit.secrets import read_token

_KEY_ID, _SECRET, _SESSION = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"


def has_access_key() -> bool:
    return bool(os.environ.get(_KEY_ID))


class Signer:
    """Signs with the key in the environment. botocore's own search for one is not used: it probes the network."""

    def __init__(self, region: str) -> None:
        if not find_spec("botocore"):
            raise missing_extra("aws", f"Signing requests with {_KEY_ID}")
        from botocore.auth import SigV4Auth
        from botocore.credentials import Credentials

        key = [read_token(name, "Bedrock") for name in (_KEY_ID, _SECRET)]
        token = read_token(_SESSION, "Bedrock") if os.environ.get(_SESSION) else None
        self._auth = SigV4Auth(Credentials(*key, token), "bedrock", region)

    def signed(self, url: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
        """The headers of a POST, with its signature."""
        from botocore.awsrequest import AWSRequest

        request = AWSRequest("POST", url, headers, body)
        self._auth.add_auth(request)
        return dict(request.headers)
