"""GPU memory and a call tree in an app, in place of the LLM Transparency Tool's SystemMonitor.

Usage: pip install streamlit, and then streamlit run examples/streamlit_panel.py
"""

import time

import runvitals.streamlit
import streamlit as st


def load_model() -> None:
    time.sleep(0.2)


def attend(word: str) -> int:
    return sum(index * len(word) % 7 for index in range(300_000))


def analyse(prompt: str) -> dict[str, int]:
    load_model()
    return {word: attend(word) for word in prompt.split()}


with runvitals.streamlit.panel(enabled=True, session_state=True):
    st.title("Prompt explorer")
    prompt = st.text_input("Prompt", "When Mary and John went out", key="prompt")
    st.write(analyse(prompt or ""))
