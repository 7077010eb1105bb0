"""Varied JSON schemas, some as Pydantic writes them."""

import datetime
import enum
import uuid
from typing import Annotated, Literal

import jsonschema
from pydantic import BaseModel, Field


class Colour(enum.Enum):
    RED = "red"
    GREEN = 'gr"ün'


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    colour: Colour | None = None


class Owner(BaseModel):
    id: uuid.UUID
    born: datetime.date
    pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]] = Field(max_length=3)


class Tree(BaseModel):
    weight: float = Field(gt=0, lt=1)
    children: list["Tree"] = Field(max_length=2)


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def array(items, least=0, most=6):
    return {"type": "array", "items": items, "minItems": least, "maxItems": most}


def text(**limits):
    return {"type": "string", **limits}


SCHEMAS = [
    {},
    {"type": "object"},
    {"type": ["boolean", "null"]},
    {"type": "number"},
    text(minLength=3, maxLength=7),
    {"enum": ["a", "ab", 1, 12, None, [1, "x"], {"k": False}]},
    record(name=text(), age={"type": "integer", "minimum": 0, "maximum": 120}),
    array({"type": "integer", "exclusiveMinimum": -1012, "exclusiveMaximum": -987}, 4),
    array({"type": "number", "minimum": -0.25, "exclusiveMaximum": 0.1}, 4),
    array({"type": "number", "exclusiveMinimum": 99.95, "maximum": 1e6}, 3),
    array(text(pattern=r"^(\+\d{1,3} )?[A-Z]{2}-[^\s\"]{2,4}(é|\\|\n)+$"), 1),
    record(code=text(pattern="x[0-3]y|^q"), word=text(pattern=r"^\w+\W\D$")),
    record(**{name: text(format=name) for name in ("date", "date-time", "time", "email", "ipv4", "uuid")}),
    {
        "type": "array",
        "prefixItems": [{"const": "at"}, {"type": "number"}],
        "items": {"type": "boolean"},
        "minItems": 3,
        "maxItems": 5,
    },
    {"type": "object", "additionalProperties": array({"type": "integer"}, 1, 2)},
    {
        "properties": {'a"b': {"type": "null"}, "ü": {"type": "integer"}, "never": False, "z": text(maxLength=0)},
        "required": ["ü"],
    },
    {
        "anyOf": [
            record(a={"type": "integer"}),
            record(a=text(maxLength=3), b={"type": "boolean"}),
            array({"type": "null"}),
        ]
    },
    {
        "allOf": [{"$ref": "#/definitions/small"}, {"minimum": 7}],
        "definitions": {"small": {"type": "integer", "maximum": 11}},
    },
    Owner.model_json_schema(),
    Tree.model_json_schema(),
]


def validate(value, schema):
    jsonschema.validate(value, schema, format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER)


def as_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
