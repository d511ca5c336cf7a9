"""The Gradio app: a file for each tab. What it may load is fixed at start-up, by its `DemoConfig`."""
