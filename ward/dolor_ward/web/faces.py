"""Which face is the patient's, and where the bed is in the picture. Positions only: no image."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from starlette.responses import Response

from dolor.core.commands import MIN_REGION_SHARE, ChooseFace, SetBedRegion
from dolor.core.errors import InputError
from dolor_ward.clocks import now
from dolor_ward.web import entries
from dolor_ward.web.actions import ask
from dolor_ward.web.guard import UserRequest

MIN_REGION_PERCENT = round(100 * MIN_REGION_SHARE)
Percent = Annotated[int, Meta(ge=0, le=100)]


class FaceForm(Struct):
    face: Annotated[int, Meta(ge=0, le=2**53)]
    boot: str  # the faces are numbered afresh at each start


class RegionForm(Struct):
    left: Percent = 0
    top: Percent = 0
    right: Percent = 100
    bottom: Percent = 100
    reset: bool = False


def view(request: UserRequest) -> Response:
    bed = request.bed
    status = None if bed.is_silent(now()) else bed.status
    content = status and {
        "boot": status.boot,
        "faces": status.faces,
        "region": status.bed_region,
        "aspect": status.picture_aspect,
        "unsettled": bed.assessment and bed.assessment.face_unsettled,
    }
    return Response(msgspec.json.encode(content), media_type="application/json")


async def choose(request: UserRequest) -> str:
    form, bed = request.form(FaceForm), request.bed
    entries.check_patient(request)
    if not bed.status or bed.status.boot != form.boot:
        raise InputError("The monitor has restarted. Look at the faces, and choose again.")
    await ask(request, ChooseFace, face=form.face, stay=bed.status.stay)
    return f"{bed.name}: face {form.face} is the patient's."


async def set_region(request: UserRequest) -> str:
    form = request.form(RegionForm)
    if form.reset:
        await ask(request, SetBedRegion)
        return f"{request.bed.name}: the bed region is as it was installed."
    if min(form.right - form.left, form.bottom - form.top) < MIN_REGION_PERCENT:
        raise InputError(
            f"The bed must span at least {MIN_REGION_PERCENT}% of the picture each way."
        )
    region = tuple(edge / 100 for edge in (form.left, form.top, form.right, form.bottom))
    await ask(request, SetBedRegion, region=region)
    return f"{request.bed.name}: bed region set."
