"""Takes the user's answer to a question that came up while connecting."""

from pgtoll.model.errors import Question
from pgtoll.services.workspace import Workspace


def give(workspace: Workspace, question: Question, secret: str = "") -> None:
    if question.kind == "host_key":
        workspace.secrets.trust_host_key(question.key)
    else:
        workspace.secrets.put(question.key, secret, save=question.reusable)


def declined(question: Question) -> str:
    if question.kind == "host_key":
        return "Not connected, because the host key was not trusted."
    return f"Not connected, because this went unanswered: {question.prompt}"
