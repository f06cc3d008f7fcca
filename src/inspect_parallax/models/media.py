"""Inspect reads a sample's images and other media only if the sample was there when the task started."""

from inspect_ai.dataset import Sample
from inspect_ai.model import ContentAudio, ContentDocument, ContentImage, ContentVideo
from inspect_ai.util import materialize_media


async def with_media_inline(sample: Sample) -> Sample:
    if isinstance(sample.input, str) or all(isinstance(message.content, str) for message in sample.input):
        return sample
    messages = [message.model_copy(deep=True) for message in sample.input]
    for part in (part for message in messages for part in message.content_list):
        if isinstance(part, ContentImage | ContentAudio | ContentVideo | ContentDocument):
            given, mime_type = getattr(part, part.type), getattr(part, "mime_type", None) or None
            setattr(part, part.type, await materialize_media(given, mime_type=mime_type))
    return sample.model_copy(update={"input": messages})
