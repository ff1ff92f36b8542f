"""What each page is showing, with no Streamlit. Address, controls, labels and captions all derive from these."""
