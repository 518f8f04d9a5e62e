"""A stand-in for the editions of Label Studio that import in the background, which are not public."""

import json
import re
from contextlib import contextmanager

from tests.services.receivers import http_server


class StandIn:
    def __init__(self):
        self.projects, self.tasks, self.exports = {}, {}, []
        self.outcomes = []  # of the next imports; after these they complete
        self._imports = []

    def annotate(self, task, label):
        task["annotations"] = [{"result": [{"from_name": "label", "value": {"choices": [label]}}]}]

    def items(self, project):
        return [task["data"]["item"] for task in self.tasks[project]]

    def respond(self, request, body):
        number, action, job = re.match(r"/api/projects/(\d*)/?(\w*)/?(\d*)", request.path).groups()
        if not number and request.command == "GET":
            return 200, {"results": [self.projects[project] for project in self.tasks]}
        if not number:
            project = len(self.projects) + 1
            self.projects[project], self.tasks[project] = json.loads(body) | {"id": project}, []
            return 201, self.projects[project]
        if (tasks := self.tasks.get(int(number))) is None:
            return 404, None
        if action == "export":
            self.exports.append(int(number))
            return 200, tasks
        if action == "imports":
            return 200, {"status": self._imports[int(job)]}
        self._imports.append(self.outcomes.pop(0) if self.outcomes else "completed")
        if self._imports[-1] == "completed":
            tasks += [task | {"id": place} for place, task in enumerate(json.loads(body), len(tasks) + 1)]
        return 201, {"import": len(self._imports) - 1}


@contextmanager
def studio_stand_in():
    """Its `settings` are a [label_studio] section."""
    studio = StandIn()

    def respond(request, body):
        status, content = studio.respond(request, body)
        return status, json.dumps(content).encode()

    with http_server(respond) as port:
        studio.settings = {"url": f"http://127.0.0.1:{port}", "token": "token"}
        yield studio
