"""Running a program so that nothing of it survives, and its output takes bounded space."""

from conductor_workers.process.environment import ProcessContext, job_environment
from conductor_workers.process.output import Stream, log_line
from conductor_workers.process.supervision import Exit, shell, supervise

__all__ = ["Exit", "ProcessContext", "Stream", "job_environment", "log_line", "shell", "supervise"]
