"""Django imports this module, and each page registers itself as it is imported."""

import console.access.accounts
import console.access.agents
import console.access.groups
import console.access.people
import console.approvals.pages
import console.assessment
import console.audit
import console.budgets
import console.callbacks
import console.cases.pages
import console.home.page
import console.operations.pages
import console.statements
import console.tools.pages
import console.workflows  # noqa: F401
