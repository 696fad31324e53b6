using System.Text;

namespace Tenure;

/// <summary>A test left an engine's objects alive. The message has their lines and holders.</summary>
public sealed class EngineLeakException : Exception
{
    internal EngineLeakException(string message) : base(message)
    {
    }
}

/// <summary>Fails a test that leaves an engine's own objects alive, such as an OrtValue or a llama_context.</summary>
/// <remarks>It needs a process that runs under <c>tenure run</c>, and sees all threads, so tests must not run in parallel.</remarks>
public static unsafe class EngineCheck
{
    private const string Blind =
        "tenure cannot see the engines' objects in this process. Start the tests under it, as in `tenure run -- dotnet test`.";
    private const int LongestText = 1 << 16;

    /// <exception cref="InvalidOperationException">The engines cannot be seen.</exception>
    public static void Run(Action test)
    {
        Arguments.Required(test);
        ulong mark = Mark();
        test();
        Verify(mark);
    }

    /// <inheritdoc cref="Run(Action)"/>
    public static Task Run(Func<Task> test) => Awaiting.Run(Arguments.Required(test));

    internal static ulong Mark()
    {
        var mark = (delegate* unmanaged<ulong>)Agents("tenure_private_check_mark");
        return mark() is > 0 and var found ? found : throw new InvalidOperationException(Blind);
    }

    internal static void Verify(ulong mark)
    {
        var count = (delegate* unmanaged<ulong, long>)Agents("tenure_private_check_count");
        if (count(mark) > 0)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }

        long sites = count(mark);
        if (sites < 0)
        {
            throw new InvalidOperationException(Blind);
        }

        var explain = (delegate* unmanaged<ulong, byte*, nuint, nuint>)Agents("tenure_private_check_explain");
        fixed (byte* text = new byte[LongestText])
        {
            if (sites > 0 && (int)explain(mark, text, LongestText) is > 0 and int length)
            {
                throw new EngineLeakException(
                    $"The test left these alive:\n{Encoding.UTF8.GetString(text, length)}\n" +
                    "If they are meant to stay, as in a bounded cache, make them before the check begins.");
            }
        }
    }

    private static IntPtr Agents(string name) =>
        NativeLibrary.TryLoad("libtenure-agent.so", out IntPtr agent) && NativeLibrary.TryGetExport(agent, name, out IntPtr function)
            ? function
            : throw new InvalidOperationException(Blind);
}

// An unsafe class cannot await.
internal static class Awaiting
{
    public static async Task Run(Func<Task> test)
    {
        ulong mark = EngineCheck.Mark();
        await test().ConfigureAwait(false);
        EngineCheck.Verify(mark);
    }
}
