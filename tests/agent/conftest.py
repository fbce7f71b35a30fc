import pytest

from tests.agent.running import Agent
from tests.cli.conftest import folder  # noqa: F401


@pytest.fixture
def start_agent(folder):  # noqa: F811
    agents = []

    def start(*options, playbook=("site.yml",), **where):
        agents.append(Agent(folder, f"agent{len(agents)}", [*options, "--", *playbook], **where))
        return agents[-1]

    yield start
    for agent in agents:
        agent.process.kill()
        agent.process.wait()
