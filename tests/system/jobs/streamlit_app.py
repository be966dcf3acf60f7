"""A page on which two viewers are in the panel's block at the same time."""

import os
import threading
import time

import runvitals.streamlit
import streamlit as st
from gpu_sim import GIB, GpuSim


@st.cache_resource
def meeting():
    GpuSim.inherited().gpu(0).hold(os.getpid(), 12 * GIB)
    runvitals.report_gpu_memory(0, allocated=9 * GIB, reserved=10 * GIB)
    return threading.Barrier(2, timeout=120)


def inner_work():
    time.sleep(0.3)


def work_of_ann():
    inner_work()
    work_of_markup()


def work_of_bob():
    inner_work()


def work_of_markup():
    time.sleep(0.1)


work_of_markup.__code__ = work_of_markup.__code__.replace(co_filename="<img src=x>.py")

viewer, barrier = st.query_params["viewer"], meeting()
mode = st.radio("Mode", ["meet", "fail", "stop", "off"])

with runvitals.streamlit.panel(enabled=mode != "off", session_state=viewer == "ann"):
    st.session_state["who"] = viewer
    if mode == "meet":
        barrier.wait()
        globals()[f"work_of_{viewer}"]()
        barrier.wait()
    if mode == "fail":
        inner_work()
        raise ArithmeticError("diverged")
    if mode == "stop":
        st.text("Stopping")
        st.stop()
st.text(f"Ended in {mode}")
