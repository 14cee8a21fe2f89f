/* The subcommands. `arguments` starts with the subcommand's name; the result is the exit status. */
#pragma once

int command_profile(int count, char **arguments);
