// Tenure.Tests SUITE: runs each public static method of that class, in a scope of its own.
using System.Reflection;
using Tenure;

MethodInfo[] tests = Type.GetType($"Tenure.Tests.{args[0]}", throwOnError: true)!
    .GetMethods(BindingFlags.Public | BindingFlags.Static | BindingFlags.DeclaredOnly);
int failures = 0;
foreach (MethodInfo test in tests)
{
    try
    {
        using Scope scope = Scope.Begin(test.Name);
        if (test.Invoke(null, BindingFlags.DoNotWrapExceptions, null, null, null) is Task task)
        {
            await task;
        }
        Console.WriteLine($"passed: {test.Name}");
    }
    catch (Exception error)
    {
        Console.WriteLine($"FAILED: {test.Name}: {error}");
        failures++;
    }
}
return tests.Length == 0 || failures > 0 ? 1 : 0;
