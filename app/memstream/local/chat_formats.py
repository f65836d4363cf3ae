"""Ollama templates for the common chat formats, recognised by the markers in a model's own template.

Ollama recognises a template only when it is nearly identical to one that it knows, and otherwise
sends the model bare text.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ChatFormat:
    opening: str
    """What starts a turn, with ROLE for the speaker."""
    closing: str

    @property
    def stop(self) -> str:
        return self.closing.strip()

    @property
    def template(self) -> str:
        turn = self.opening.replace("ROLE", "{{ .Role }}") + "{{ .Content }}" + self.closing
        return "{{ range .Messages }}" + turn + "{{ end }}" + self.opening.replace("ROLE", "assistant")


_BY_MARKER = {
    "<|im_sep|>": ChatFormat("<|im_start|>ROLE<|im_sep|>", "<|im_end|>"),
    "<|im_start|>": ChatFormat("<|im_start|>ROLE\n", "<|im_end|>\n"),
    "<|start_header_id|>": ChatFormat("<|start_header_id|>ROLE<|end_header_id|>\n\n", "<|eot_id|>"),
    "<|start_of_role|>": ChatFormat("<|start_of_role|>ROLE<|end_of_role|>", "<|end_of_text|>\n"),
    "<|end|>": ChatFormat("<|ROLE|>\n", "<|end|>\n"),
}


def chat_format(jinja_template: str) -> ChatFormat | None:
    """None leaves the choice to Ollama."""
    return next((known for marker, known in _BY_MARKER.items() if marker in jinja_template), None)
