"""The pages for approvers and operators. They are rendered on the server, and need no JavaScript."""
