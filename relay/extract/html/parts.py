"""What the chooser hands to the layout: single blocks, and groups of blocks that are written as one."""

from typing import TypeAlias

from msgspec import Struct

from relay.extract.html.blocks import Block, Node
from relay.extract.html.tree import Element


class Item(Struct, eq=False):
    """One entry of a listing, such as a product with its price."""

    blocks: list[Block]
    link: Element | None
    """Where it leads, if none of its blocks says so."""


class PostHead(Struct, eq=False):
    """Who wrote the post that follows, when, and how it was received."""

    blocks: list[Block]
    fields: list[str]
    body: Node


class Figure(Struct, eq=False):
    """An image with its caption, which Markdown writes as the image's description."""

    blocks: list[Block]
    image: Element
    description: str


Part: TypeAlias = Block | Item | PostHead | Figure
