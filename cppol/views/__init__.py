"""What people see and are told: one view of a night, which the terminal, notices and pages only print."""
