"""The `source` part of a contract: the API that a feed is pulled from, and how it pages."""

from pydantic import Field, field_validator, model_validator

from dq_assets.strict import Strict


class Cursor(Strict):
    path: str = Field(description="Where a page keeps its cursor")
    param: str = Field(description="The query parameter that passes it back")


class PageNumber(Strict):
    param: str = "page"
    start: int = 1


class Source(Strict):
    url: str = Field(repr=False, description="May hold {day} and ${NAME}")
    headers: dict[str, str] = Field(default={}, repr=False)
    records: str | None = Field(default=None, description="Where a page keeps its records. Default: it is the list")
    next: str | None = Field(default=None, description="Where it keeps the next URL. Default: the Link header")
    cursor: Cursor | None = None
    page: PageNumber | None = None
    total: str | None = Field(default=None, description="Where it keeps the API's count, which becomes the manifest's")
    timeout_seconds: float = Field(default=30, gt=0, le=3600)

    @field_validator("url")
    @classmethod
    def _is_http(cls, value: str) -> str:
        if not value.startswith(("http://", "https://", "${")):
            raise ValueError("The URL must start with https:// or http://.")
        return value

    @model_validator(mode="after")
    def _one_way_to_page(self) -> "Source":
        if sum(way is not None for way in (self.next, self.cursor, self.page)) > 1:
            raise ValueError("Give at most one of `next`, `cursor` and `page`.")
        return self
