"""Great Expectations itself, run quietly and in a context of its own."""

import threading
from pathlib import Path
from typing import Any

import pandas as pd

from cppol import environment
from cppol.errors import InputError

# Each suite's rows and expectations, by its name.
Plans = dict[str, tuple[pd.DataFrame, list[dict[str, Any]]]]
_LOCK = threading.Lock()  # Great Expectations keeps its current context in a global


def validate(suites: Plans, docs: Path | None) -> dict[str, Any]:
    """Each suite's result as JSON. An expectation is given as a saved suite has it.

    With `docs`, it also writes the Data Docs to that folder.
    """
    environment.set_defaults(environment.GREAT_EXPECTATIONS)
    with _LOCK:
        import great_expectations as gx
        from great_expectations.data_context.types import base

        settings = base.DataContextConfig(
            store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            analytics_enabled=False,
            progress_bars=base.ProgressBarsConfig(globally=False),
            data_docs_sites={"cppol": _site(docs)} if docs else {},
        )
        context: Any = gx.get_context(project_config=settings, mode="ephemeral")
        context._save_project_config = lambda: None  # each addition would write YAML that nothing reads
        night = context.data_sources.add_pandas("night")
        results = {}
        for name, (frame, expectations) in suites.items():
            suite = gx.ExpectationSuite(name, [_built(it, name) for it in expectations])
            rows = night.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
            result: Any
            if docs:  # only a saved definition keeps its result
                definition = gx.ValidationDefinition(name=name, data=rows, suite=context.suites.add(suite))
                result = context.validation_definitions.add(definition).run(
                    batch_parameters={"dataframe": frame}
                )
            else:
                result = rows.get_batch({"dataframe": frame}).validate(suite)
            results[name] = result.to_json_dict()
            del results[name]["meta"]["batch_markers"]  # the time of day would make each run's bytes differ
        if docs:
            context.build_data_docs()
    return results


def without_values(results: dict[str, Any]) -> dict[str, Any]:
    """The results with their counts alone. Examples, observed values and exceptions repeat cells."""

    def counts(one: dict[str, Any]) -> dict[str, Any]:
        kept = {key: n for key, n in one["result"].items() if key.endswith(("_count", "_percent"))}
        return {"success": one["success"], "expectation_config": one["expectation_config"], "result": kept}

    return {name: suite | {"results": list(map(counts, suite["results"]))} for name, suite in results.items()}


def _built(expectation: dict[str, Any], suite: str) -> Any:
    from great_expectations.exceptions.exceptions import GreatExpectationsError
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    try:
        return ExpectationConfiguration(**expectation).to_domain_obj()
    except (GreatExpectationsError, ValueError, TypeError) as error:
        words = " ".join(str(error).split())[:300]
        raise InputError(f"In the suite for {suite}, {expectation['type']} is not valid: {words}") from None


def _site(folder: Path) -> Any:
    return {
        "class_name": "SiteBuilder",
        "show_how_to_buttons": False,
        "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(folder)},
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
    }
