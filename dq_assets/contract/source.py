"""The `source` part of a contract: the API that a feed is pulled from, and how it pages."""

from pydantic import Field, field_validator, model_validator

from dq_assets.strict import Strict, Texts


class Cursor(Strict):
    path: str | None = Field(default=None, min_length=1, description="Where a page keeps its cursor")
    last: str | None = Field(default=None, min_length=1, description="Instead: a field of the page's last record")
    param: str = Field(min_length=1, description="The query parameter that passes it back")

    @model_validator(mode="after")
    def _from_one_place(self) -> "Cursor":
        if (self.path is None) == (self.last is None):
            raise ValueError("Give `path` for a cursor in the page, or `last` for a field of its last record.")
        return self


class PageNumber(Strict):
    param: str = "page"
    start: int | None = Field(default=None, description="Default: 1, and the pull checks that there is no page 0")


class Offset(Strict):
    param: str = Field(default="offset", description="The query parameter that says how many records to skip")
    start: int = Field(default=0, description="Its value for the first record")


class Source(Strict):
    url: str = Field(repr=False, description="May hold {day} and ${NAME}")
    headers: dict[str, str] = Field(default={}, repr=False)
    records: str | None = Field(default=None, description="Where a page keeps its records. Default: it is the list")
    next: str | None = Field(default=None, description="Where it keeps the next URL. Default: the Link header")
    cursor: Cursor | None = None
    page: PageNumber | None = None
    offset: Offset | None = None
    has_more: str | None = Field(default=None, description="Where it says, with true or false, whether more follows")
    total: str | None = Field(default=None, description="Where it keeps the API's count, which becomes the manifest's")
    single_page: bool = Field(default=False, description="true: the API always gives the whole day in one page")
    end_message: Texts = Field(default=[], description="Words that the API says on an empty last page, and in no error")
    timeout_seconds: float = Field(default=30, gt=0, le=3600)
    strict: bool = Field(
        default=True, description="false: allow errors beside a page's records, and a last page that hints at more"
    )

    @field_validator("url")
    @classmethod
    def _is_http(cls, value: str) -> str:
        if not value.startswith(("http://", "https://", "${")):
            raise ValueError("The URL must start with https:// or http://.")
        return value

    @model_validator(mode="after")
    def _one_way_to_page(self) -> "Source":
        ways = sum(way is not None for way in (self.next, self.cursor, self.page, self.offset))
        if ways > 1:
            raise ValueError("Give at most one of `next`, `cursor`, `page` and `offset`.")
        if ways and self.single_page:
            raise ValueError("An API with a `single_page` has no `next`, `cursor`, `page` or `offset`.")
        return self
