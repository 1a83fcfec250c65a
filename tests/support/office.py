"""Small Office files, written part by part."""

import io
import zipfile

from PIL import Image, ImageDraw, ImageFont

_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_NAMESPACES = (
    f'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="{_LINKS}" '
    'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"'
)


def _links(*links):
    listed = "".join(
        f'<Relationship Id="{kind}" Type="{_LINKS}/{kind}" Target="{part}"/>' for kind, part in links
    )
    return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{listed}</Relationships>'


def paragraph(text, settings=""):
    return f"<w:p><w:pPr>{settings}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"


def write_docx(path, body, prologue="", image=None, **parts):
    """`parts` are further XML parts, such as `styles` or `footnotes`. The body finds `image` under that id."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("_rels/.rels", _links(("officeDocument", "word/document.xml")))
        file.writestr(
            "word/document.xml", f"{prologue}<w:document {_NAMESPACES}><w:body>{body}</w:body></w:document>"
        )
        links = [(kind, f"{kind}.xml") for kind in parts]
        for kind, content in parts.items():
            file.writestr(f"word/{kind}.xml", f"<w:{kind} {_NAMESPACES}>{content}</w:{kind}>")
        if image:
            file.writestr("word/media/image.png", image)
        file.writestr("word/_rels/document.xml.rels", _links(*links, ("image", "media/image.png")))
    return path


def picture_of(text):
    """A PNG of some words, on a transparent ground."""
    image, content = Image.new("RGBA", (900, 120)), io.BytesIO()
    ImageDraw.Draw(image).text((20, 30), text, "black", ImageFont.load_default(44))
    image.save(content, "png")
    return content.getvalue()
