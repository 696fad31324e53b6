namespace Tenure.Tests;

internal static class Expect
{
    public static void True(bool condition, [CallerArgumentExpression("condition")] string text = "")
    {
        if (!condition)
        {
            throw new InvalidOperationException($"not true: {text}");
        }
    }

    public static void Equal<T>(T expected, T actual, [CallerArgumentExpression("actual")] string text = "") =>
        True(EqualityComparer<T>.Default.Equals(expected, actual), $"{text} is {expected}; it is {actual}");

    public static void Same<T>(IEnumerable<T> actual, params T[] expected) => Equal(string.Join(" ", expected), string.Join(" ", actual));

    public static void Contains(string part, object text) => True($"{text}".Contains(part, StringComparison.Ordinal), $"\"{part}\" is in: {text}");

    public static T Throws<T>(Action action, [CallerArgumentExpression("action")] string text = "") where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            return error;
        }
        throw new InvalidOperationException($"no {typeof(T).Name} from {text}");
    }

    public static int Line([CallerLineNumber] int line = 0) => line;

    public static void CollectGarbage()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
        TenureRuntime.Drain();
    }
}
