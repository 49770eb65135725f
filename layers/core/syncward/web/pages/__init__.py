"""The pages for approvers and operators. They are rendered on the server, and only a passkey needs JavaScript."""
