"""The most that fleettree reads and renders. Past a limit, input is refused."""

MIB = 1024 * 1024

MAX_FILE_BYTES = 64 * MIB
MAX_NESTING = 128

# What the aliases of one file may expand to. A value counts as its text plus VALUE_OVERHEAD.
MAX_ALIAS_EXPANSION = 16 * MIB
VALUE_OVERHEAD = 32

# For one rendering of one template. The first also bounds each value that it makes on the way.
MAX_RENDERED_CHARACTERS = 64 * MIB
MAX_TEMPLATE_SECONDS = 5
MAX_TEMPLATE_MEMORY = 512 * MIB
MAX_WIDTH = 10_000
MAX_INTEGER_BITS = 1024

TOO_DEEP = f"nested more than {MAX_NESTING} levels deep, which is the limit"
TOO_LONG = f"renders more than {MAX_RENDERED_CHARACTERS // MIB} MiB of text, which is the limit"
