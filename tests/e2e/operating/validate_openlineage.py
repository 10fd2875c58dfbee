"""Validates each event in a JSON Lines file, and each of its facets, against OpenLineage's schemas.

The schemas are read from the directory OPENLINEAGE_SCHEMAS.
"""

import json
import os
import sys
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource


def list_facets(value):
    if isinstance(value, dict) and "_schemaURL" in value:
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from list_facets(child)


schema_files = Path(os.environ["OPENLINEAGE_SCHEMAS"]).rglob("*.json")
resources = [Resource.from_contents(json.loads(file.read_text())) for file in schema_files]
registry = Registry().with_resources((resource.id(), resource) for resource in resources)


def validate_instance(instance, schema_url):
    format_checker = Draft202012Validator.FORMAT_CHECKER
    schema = {"$ref": schema_url}
    validator = Draft202012Validator(schema, registry=registry, format_checker=format_checker)
    validator.validate(instance)


events = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
assert events
for event in events:
    validate_instance(event, event["schemaURL"])
    for facet in list_facets(event):
        # This facet's own schema is not among the files, so only the event's schema covers it.
        if "DatasetVersionDatasetFacet" not in facet["_schemaURL"]:
            validate_instance(facet, facet["_schemaURL"])
