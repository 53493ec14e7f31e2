"""From a goal to a plan: the strategist studies, the planner writes, the reviewer may object."""

from functools import partial

from conductor.agents import background, briefs, review_briefs
from conductor.agents.roles import find_role
from conductor.agents.verdict import approves
from conductor.errors import ConductorError, Halt
from conductor.plan.model import Plan, Workstream
from conductor.plan.read import parse
from conductor.steps.context import StepContext
from conductor.steps.launch import consult
from conductor.steps.patience import when_provider_allows
from conductor.text import one_line
from conductor_workers.agent import Reply, Unusable

MOST_TRIES_FOR_A_VALID_PLAN = 3
MOST_REVIEWS = 3
ROLES_WITHOUT_WORKSTREAMS = ("manager", "planner")


async def plan_workstreams(context: StepContext) -> list[Workstream]:
    """Have the roles plan the run's goal. Only the workstreams are theirs to choose."""
    header = context.run.header
    rules = background.rules_and_notes(context.repo, context.config)
    risks = (await _ask(context, "strategist", briefs.strategy(header.goal, rules))).message
    draft = ""
    objections = ""
    for _ in range(MOST_REVIEWS):
        draft, plan = await _ask_for_valid_plan(context, risks, draft, objections)
        if not header.options.review:
            return plan.workstreams
        review = await _ask(context, "reviewer", review_briefs.plan(header.goal, draft, rules))
        if approves(review):
            return plan.workstreams
        objections = review.message
    raise ConductorError(
        f"the reviewer had not approved the plan after {MOST_REVIEWS} rounds: "
        f"{one_line(objections, 600)}",
        "Sharpen the goal, or plan without --review.",
        code=1,
    )


async def _ask_for_valid_plan(
    context: StepContext, risks: str, draft: str, objections: str
) -> tuple[str, Plan]:
    """Return the planner's message, and the plan in it."""
    rules = background.rules_and_notes(context.repo, context.config)
    descriptions = {}
    for name, role in context.roles.items():
        if name not in ROLES_WITHOUT_WORKSTREAMS:
            descriptions[name] = role.description
    for _ in range(MOST_TRIES_FOR_A_VALID_PLAN):
        brief = briefs.plan(context.run.header.goal, descriptions, risks, draft, objections, rules)
        draft = (await _ask(context, "planner", brief)).message
        try:
            return draft, _parse_draft(context, draft)
        except ConductorError as error:
            problem = str(error)
            objections = f"{error}\n{error.hint}".strip()
    raise ConductorError(
        f"the planner gave no valid plan in {MOST_TRIES_FOR_A_VALID_PLAN} tries: {problem}",
        f"Its last message was: {one_line(draft, 400)}",
        code=1,
    )


def _parse_draft(context: StepContext, draft: str) -> Plan:
    if "workstreams" not in draft:
        # A list of questions would otherwise pass for a tasks.md.
        raise ConductorError("the message holds no JSON object with `workstreams`")
    plan = parse(draft, "the plan")
    for workstream in plan.workstreams:
        if workstream.role is None:
            continue
        if find_role(context.roles, workstream.role).agent.role in ROLES_WITHOUT_WORKSTREAMS:
            raise ConductorError(f"the role `{workstream.role}` takes no workstreams")
    return plan


async def _ask(context: StepContext, role: str, brief: str) -> Reply:
    """Ask a role, waiting for its provider if need be. Raises ConductorError if that fails."""
    run = context.run
    consultation = partial(
        consult,
        context,
        role,
        brief,
        purpose="plan",
        commit=run.header.base,
        name=role,
        ticket_id=f"plan-{run.id}",
    )
    try:
        reply = await when_provider_allows(context, role, consultation)
    except Halt as halt:
        command = f"conductor resume {run.id} {halt.resume_options}".strip()
        raise ConductorError(str(halt), f"To plan again: {command}", code=1) from None
    except Unusable as error:
        raise ConductorError(str(error), code=1) from None
    if not reply.finished:
        hint = f"See `conductor logs {role}`."
        raise ConductorError(f"the {role} did not finish: {reply.detail}", hint, code=1)
    return reply
