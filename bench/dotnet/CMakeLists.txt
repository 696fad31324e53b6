# run.py builds the C# program.
add_custom_target(bench-dotnet DEPENDS tenure)
