"""The few parts of lark-oapi that this channel uses.

Importing any of it runs package files that load all of its 11,000 modules, at a cost of seconds and 150 MB. Those
packages are registered here without being run. lark-oapi does not promise that this works, so pyproject.toml bounds
its version, and a test compares these parts with a normal import.
"""

import importlib.util
import sys

for _suffix in (
    "",
    ".ws",
    ".api",
    ".api.im",
    ".api.im.v1",
    ".api.im.v1.model",
    ".api.auth",
    ".api.auth.v3",
    ".api.auth.v3.model",
):
    if (_name := f"lark_oapi{_suffix}") not in sys.modules and (_spec := importlib.util.find_spec(_name)):
        sys.modules[_name] = importlib.util.module_from_spec(_spec)

from lark_oapi.api.auth.v3.model.internal_tenant_access_token_request import InternalTenantAccessTokenRequest
from lark_oapi.api.im.v1.model.create_file_request import CreateFileRequest
from lark_oapi.api.im.v1.model.create_image_request import CreateImageRequest
from lark_oapi.api.im.v1.model.create_message_reaction_request import CreateMessageReactionRequest
from lark_oapi.api.im.v1.model.create_message_request import CreateMessageRequest
from lark_oapi.api.im.v1.model.get_message_request import GetMessageRequest
from lark_oapi.api.im.v1.model.get_message_resource_request import GetMessageResourceRequest
from lark_oapi.api.im.v1.model.list_message_request import ListMessageRequest
from lark_oapi.api.im.v1.model.message import Message
from lark_oapi.api.im.v1.model.p2_im_message_receive_v1 import P2ImMessageReceiveV1Data
from lark_oapi.core.exception import UnmarshalException
from lark_oapi.core.model import BaseRequest
from lark_oapi.ws import const
from lark_oapi.ws.pb.google.protobuf.message import DecodeError
from lark_oapi.ws.pb.pbbp2_pb2 import Frame

__all__ = [
    "BaseRequest",
    "CreateFileRequest",
    "CreateImageRequest",
    "CreateMessageReactionRequest",
    "CreateMessageRequest",
    "DecodeError",
    "Frame",
    "GetMessageRequest",
    "GetMessageResourceRequest",
    "InternalTenantAccessTokenRequest",
    "ListMessageRequest",
    "Message",
    "P2ImMessageReceiveV1Data",
    "UnmarshalException",
    "const",
]
