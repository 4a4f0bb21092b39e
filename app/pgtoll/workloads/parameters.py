"""Building blocks for a workload's parameters."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from pgtoll.model.field import Entry, Field

T = TypeVar("T")


class Parameters(BaseModel):
    """Give each field a title, a description, a default and an `Entry`."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("Give at least one value.")
    if repeated := [value for index, value in enumerate(values) if value in values[:index]]:
        raise ValueError(f"{repeated[0]} is listed twice. Use rounds to repeat a run.")
    return values


OneOrMany = Annotated[list[T], BeforeValidator(_as_list), AfterValidator(_distinct)]


def fields_of(model: type[Parameters]) -> list[Field]:
    return [
        Field(
            info.alias or name,
            info.title or name,
            info.description or "",
            None if info.is_required() else info.get_default(call_default_factory=True),
            next((each for each in info.metadata if isinstance(each, Entry)), Entry()),
        )
        for name, info in model.model_fields.items()
    ]
