# The lanes of an invented clinic-booking product: a Python API, a Next.js app and a job runner.
# A lane is a feature from top to bottom, so that an ordinary ticket needs exactly one.
version: 1

defaults:
  owner: junior # A role. Lanes that can hurt patients or lose money override it.
  harness: claude
  codeowners: "@clinic/developers"

lanes:
  # ---- Features. Each runs through the API, the web app and the tests.

  accounts:
    description: Signing in, sessions and invitations.
    owner: senior
    codeowners: "@clinic/security"
    allow:
      - api/clinic/accounts/
      - api/tests/accounts/
      - web/app/(auth)/ # Brackets and parentheses are plain characters.
      - web/state/session.ts # Its folder has no one owner, so the files there are named one by one.

  patients:
    description: Profiles, households and consent.
    allow:
      - api/{clinic,tests}/patients/ # Braces are short for several patterns.
      - web/app/patients/

  records:
    description: Visit notes, attachments and their access log.
    owner: senior
    allow:
      - api/{clinic,tests}/records/
      - web/app/patients/[id]/records/ # Inside `patients`, and more specific, so it wins.

  booking:
    description: From a free slot to a confirmed visit.
    allow:
      - api/{clinic,tests}/booking/
      - web/app/book/
      - web/state/basket.ts
    deny:
      - api/clinic/booking/v1/ # Frozen for old mobile apps. `legacy` picks it up.

  calendars:
    description: Working hours, rooms and holidays.
    allow:
      - api/{clinic,tests}/calendars/
      - web/app/calendar/

  waitlist:
    description: Offering a cancelled slot to whoever is next.
    allow:
      - api/{clinic,tests}/waitlist/
      - api/clinic/booking/waitlist_hooks.py # Lives in booking, but changes only with this feature.
      - jobs/waitlist_*.py

  reminders:
    description: E-mail and text messages before a visit.
    harness: codex
    allow:
      - api/{clinic,tests}/reminders/
      - jobs/remind_*.py
      - templates/messages/

  billing:
    description: Invoices, card payments and refunds.
    owner: senior
    codeowners: ["@clinic/billing", "@clinic/security"]
    allow:
      - api/{clinic,tests}/billing/
      - web/app/invoices/
      - jobs/invoice_*.py

  insurance:
    description: Eligibility checks and claims. Split from billing, whose tickets seldom touch it.
    owner: senior
    allow:
      - api/{clinic,tests}/billing/insurance/
      - web/app/invoices/claims/

  prescriptions:
    description: Ordering and renewing medicine.
    owner: senior
    allow:
      - api/{clinic,tests}/prescriptions/
      - web/app/prescriptions/

  video:
    description: Remote visits.
    allow:
      - api/{clinic,tests}/video/
      - web/app/visit/[[...room]]/

  reports:
    description: Dashboards and exports. It reads every table, and owns none.
    allow:
      - api/{clinic,tests}/reports/
      - web/app/reports/

  # ---- Work that is no feature.

  design-system:
    description: Buttons, forms and colours.
    allow: [web/ui/, web/public/]

  platform:
    description: How the product is built, started and deployed.
    owner: senior
    codeowners: "@clinic/platform"
    allow:
      - infra/
      - .github/ # Except the lane check's own workflow, which is a policy file.
      - "*.{toml,json}" # Only at the root: * stays within one folder. YAML needs the quotes.

  handbook:
    description: Guides for staff and developers.
    allow: docs/ # One pattern needs no list.

  legacy:
    description: The first booking API. Fixes only.
    owner: senior
    allow: api/clinic/booking/v1/

  greenfield:
    description: A new feature starts here, and gets its own lane once it has a shape.
    claims: unowned

shared:
  # ---- Files that every feature needs. A zone beats any lane, so keep each one small.

  api-wiring:
    description: Where each feature's routes are registered.
    steward: platform
    paths: [api/clinic/main.py, api/clinic/settings.py]

  web-shell:
    description: The layout and the menu.
    steward: design-system
    paths: [web/app/layout.tsx, web/app/menu.ts]

  permissions:
    description: Who may see what. A line here can expose records, whichever feature adds it.
    steward: accounts
    paths: api/clinic/permissions.py

  test-fixtures:
    steward: platform
    paths: ["**/conftest.py"] # Also those inside a feature's own tests.

  front-page:
    description: With no steward, every lane has to ask a person.
    paths: [README.md, LICENSE]

  # ---- Folders that only grow. Adding a file is free, and changing one is an escalation.

  migrations:
    description: One that has been applied must never change.
    mode: append_only
    steward: platform
    paths: api/migrations/

  release-notes:
    mode: append_only
    steward: handbook
    paths: docs/changes/

  # ---- What a tool writes. Any lane may change it, and a conflict is settled by running the tool.

  generated:
    mode: open
    paths: [uv.lock, web/pnpm-lock.yaml, web/api-client/]
