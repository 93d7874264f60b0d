"""The options of a spec, from keywords or from what follows its `?`."""

from typing import Any

from pydantic import BaseModel, ValidationError
from typing_extensions import Self


class Options(BaseModel, extra="forbid"):
    @classmethod
    def read(cls, options: dict[str, Any]) -> Self:
        try:
            return cls(**options)
        except ValidationError as error:  # Values stay out of the message: one might be a key.
            problems = "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
        raise ValueError(f"bad option ({problems}); the options are {', '.join(cls.model_fields)}")
