"""The dashboard's entry script."""

import streamlit as st

st.set_page_config(page_title="comnet-nas", layout="wide")
st.html("<style>[data-testid=stMainBlockContainer] {padding-top: 3.5rem}</style>")
st.navigation(
    [
        st.Page("choose.py", title="Choose a model", default=True),
        st.Page("progress.py", title="Search progress"),
        st.Page("ranking.py", title="Proxy check"),
        st.Page("design_space.py", title="Design space"),
        st.Page("fully_trained.py", title="Fully trained"),
        st.Page("zoo.py", title="Zoo"),
    ]
).run()
