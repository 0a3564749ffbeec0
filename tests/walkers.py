"""Variations on the demo's synthetic subject."""

from xml.etree import ElementTree

import numpy as np

import jointwise as jw
from jointwise.demo.lower_body import lower_body_osim


def edited_model(path, coordinates=None, constraints=""):
    """Write the lower-body model with other coordinate properties, {name: {tag: XML}}, and constraints."""
    document = ElementTree.fromstring(lower_body_osim())
    for element in document.iter("Coordinate"):
        for tag, content in (coordinates or {}).get(element.get("name"), {}).items():
            element[:] = [child for child in element if child.tag != tag]
            element.append(ElementTree.fromstring(f"<{tag}>{content}</{tag}>"))
    document[0].append(ElementTree.fromstring(f"<ConstraintSet><objects>{constraints}</objects></ConstraintSet>"))
    ElementTree.ElementTree(document).write(path)
    return path


def coupler(dependent, leader, function):
    return f"""<CoordinateCouplerConstraint name="{dependent}_coupler">
        <coupled_coordinates_function>{function}</coupled_coordinates_function>
        <independent_coordinate_names>{leader}</independent_coordinate_names>
        <dependent_coordinate_name>{dependent}</dependent_coordinate_name></CoordinateCouplerConstraint>"""


def pinned_foot(point):
    return f"""<PointConstraint name="pin"><socket_body_1>/ground</socket_body_1>
        <socket_body_2>/bodyset/foot_r</socket_body_2><location_body_1>{" ".join(map(str, point))}</location_body_1>
        </PointConstraint>"""


def as_trial(model, positions, rate=100):
    return jw.MarkerData(np.arange(len(positions)) / rate, model.marker_names, positions)


def codes(result):
    return {finding.code for finding in result.findings}


def message(result, code):
    return " ".join(finding.message for finding in result.findings if finding.code == code)
