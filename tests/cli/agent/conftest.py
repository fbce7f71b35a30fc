import pytest

from tests.cli.agent.running import Agent


@pytest.fixture
def start_agent(folder):
    agents = []

    def start(*options, playbook=("site.yml",), **where):
        agents.append(Agent(folder, f"agent{len(agents)}", [*options, "--", *playbook], **where))
        return agents[-1]

    yield start
    for agent in agents:
        agent.process.kill()
        agent.process.wait()
