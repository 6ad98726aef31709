"""The names that scenarios file their figures under, and that targets look them up by."""

from benchmarks.work import Route

PROVIDERS = {Route.INSTANT: "instant provider", Route.SLOW: "200 ms provider"}
THROUGHPUT = "Settled operations per second"
SUBMIT, DRAIN = "over HTTP, on kept connections", "draining a backlog"
CONNECTING = "over HTTP, a new connection for each request"
FULL, BARE = "Oncely, full tool", "Oncely, bare tool"

LATENCY = "Milliseconds from submit to settled, at light load"
MEDIAN, TAIL = "median", "99th percentile"

ADDED = "Milliseconds that Oncely adds, at the median"

COST = "Cost per operation"
FAULTS = "Faults"

HISTORY_RATE = "Settled operations per second, by operations stored"
HISTORY_SWEEPS = "Milliseconds per sweep, by operations stored"
HISTORY_PAGES = "Milliseconds per console page, by operations stored"

DEAD_TOOL = "A healthy tool's settled operations per second"
DEAD_ACCOUNT = "Healthy accounts' settled operations per second"
IDLE = "Settled operations per second, by what is idle"
ALONE = "alone"

WAITERS = "Milliseconds to submit, by agents in `Prefer: wait`"

WINDOW = "Settled operations per second, by sends in a budget's window"
LINES = "CPU ms per send, by calls waiting"
LINES_LOG = "Kilobytes of log per send, by calls waiting"
STILL_LINES = "Bytes of log a second while nothing happens, by calls waiting"

SCALING = "Draining to a 200 ms provider, by workers"
RATE, BUSY = "settled per second", "% of the cores in use"

STATEMENT = "A statement, by its objects"
STATEMENT_SECONDS, STATEMENT_MEMORY = "seconds", "most memory, MB"
MEMORY = "Resident megabytes of `oncely up`, by operations settled"
RESIDENT = "resident"

# Their columns are sizes that are compared with each other, so a run replaces them whole.
SERIES = {
    STATEMENT,
    HISTORY_RATE,
    HISTORY_SWEEPS,
    HISTORY_PAGES,
    DEAD_TOOL,
    DEAD_ACCOUNT,
    IDLE,
    WAITERS,
    WINDOW,
    LINES,
    LINES_LOG,
    STILL_LINES,
    SCALING,
    MEMORY,
}
