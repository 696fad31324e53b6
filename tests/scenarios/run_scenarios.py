"""Runs lifetimes.txt, whose top explains it, through the Python library. It needs no other package."""

import sys
from pathlib import Path

import tenure

SCENARIOS = Path(__file__).with_name("lifetimes.txt")


class Scenario:
    def __init__(self):
        self.things = {"top": tenure.Scope("top")}
        self.destroyed = []

    def destroy(self, foreign):
        self.destroyed.append(foreign[0])
        if foreign[0] == "faulty":
            raise RuntimeError("faulty")

    def make(self, verb, name, owner, *numbers):
        return {
            "scope": lambda: tenure.Scope(name, owner=owner),
            "allocate": lambda: owner.allocate(*numbers, name=name),
            "derive": lambda: owner.derive(*numbers, name=name),
            "view": lambda: owner.view(*numbers, name=name),
            "workspace": lambda: tenure.Workspace(name, owner=owner, size=numbers[0]),
            "adopt": lambda: owner.adopt([name], self.destroy, name=name, size=numbers[0]),
            "lease": lambda: owner.lease(),
        }[verb]()

    def step(self, verb, *words):
        values = [int(word) if word.isdigit() else self.things.get(word) for word in words]
        match verb:
            case "scope" | "allocate" | "derive" | "view" | "workspace" | "adopt" | "lease":
                self.things[words[0]] = self.make(verb, words[0], *values[1:])
            case "destroyed":
                noted, self.destroyed = self.destroyed, []
                return " ".join(noted) or "none"
            case "close":
                return values[0].close().name
            case "state":
                return values[0].state.name
            case "bytes":
                return str(values[0].live_bytes)
            case "read":
                return str(values[0].read(values[1], 1)[0])
            case "why":
                holders = (entry.name for entry in values[0].why().entries if entry.role is tenure.Role.RETAINS)
                return " ".join(sorted(holders)) or "none"
            case "unseal":
                values[0].seal(False)
            case _:
                getattr(values[0], {"move": "move_to", "budget": "set_budget"}.get(verb, verb))(*values[1:])
        return "OK"


def main():
    scenarios, failures = [], 0
    for number, line in enumerate(SCENARIOS.read_text().splitlines(), 1):
        if line.startswith("scenario "):
            scenarios.append(Scenario())
        elif line and not line.startswith("#"):
            step, _, expected = line.partition(" -> ")
            try:
                outcome = scenarios[-1].step(*step.split())
            except tenure.Error as error:
                outcome = error.status
            if outcome != (expected or "OK"):
                failures += 1
                print(f"{SCENARIOS}:{number}: {line}: got {outcome}", file=sys.stderr)
    for scenario in scenarios:
        scenario.things["top"].close()
    print(f"{len(scenarios)} scenarios, {failures} failed steps")
    return int(failures > 0 or not scenarios)


if __name__ == "__main__":
    sys.exit(main())
