namespace Tenure;

/// <summary>A test left something alive. The report says what, and where it was made.</summary>
public sealed class LeakException : Exception
{
    internal LeakException(string message, Report report) : base(message) => Report = report;

    public Report Report { get; }
}

/// <summary>Fails a test that leaves something alive. It works with any test framework, and with parallel tests.</summary>
/// <remarks>The test runs in a current scope of its own. What it puts in an outer scope on purpose is not checked.</remarks>
public static class LeakCheck
{
    public static void Run(
        Action test,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        Arguments.Required(test);
        using Scope scope = Scope.Begin("test", line: line, file: file, member: member);
        test();
        Verify(scope);
    }

    public static async Task Run(
        Func<Task> test,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        Arguments.Required(test);
        using Scope scope = Scope.Begin("test", line: line, file: file, member: member);
        await test().ConfigureAwait(false);
        Verify(scope);
    }

    private static void Verify(Scope scope)
    {
        TenureRuntime.Drain();
        Report alive = scope.List();
        if (alive.Entries.Count > 1)
        {
            Report why = scope.Why();
            bool held = why.Entries.Any(entry => entry.Role is Role.Retains or Role.Leases);
            throw new LeakException($"The test left native objects alive:\n{alive}{(held ? $"\nHolders:\n{why}" : "")}", alive);
        }
    }
}
