"""Getting every row of a file a label from as few answers as will do."""
