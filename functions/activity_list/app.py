from syncward.lambdas.tool import tool_handler

handler = tool_handler("activity_list")
