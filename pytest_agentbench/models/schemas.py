"""The parts of a JSON Schema for a model's reply, in the strict form that providers demand."""

from .wire_formats.base import Json

TEXT: Json = {"type": "string"}
YES_NO: Json = {"type": "boolean"}


def object_of(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def one_of(*words: str) -> Json:
    return {"type": "string", "enum": list(words)}
