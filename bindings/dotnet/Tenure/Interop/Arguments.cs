using System.Text;

namespace Tenure.Interop;

/// <summary>Turns C# values into C ones, and refuses those that would change on the way.</summary>
internal static class Arguments
{
    // A loop uses the same few names again and again. Threads may overwrite each other's entries.
    private static readonly Encoded?[] Recent = new Encoded?[64];

    /// <summary>With a null at its end. Do not change the array.</summary>
    public static byte[]? Utf8(string? text, [CallerArgumentExpression("text")] string parameter = "")
    {
        if (text is null)
        {
            return null;
        }
        ref Encoded? slot = ref Recent[text.Length == 0 ? 0 : ((text.Length * 7) + text[0] + text[^1]) & (Recent.Length - 1)];
        Encoded? known = slot;
        if (known is null || known.Text != text)
        {
            slot = known = new Encoded(text, Encode(text, parameter));
        }
        return known.Bytes;
    }

    public static ulong Unsigned(long value, [CallerArgumentExpression("value")] string parameter = "")
    {
        if (value < 0)
        {
            RefuseNegative(value, parameter);
        }
        return (ulong)value;
    }

    public static uint Unsigned32(int value, [CallerArgumentExpression("value")] string parameter = "") =>
        (uint)Unsigned(value, parameter);

    public static uint Milliseconds(TimeSpan time, [CallerArgumentExpression("time")] string parameter = "")
    {
        if (time == Timeout.InfiniteTimeSpan)
        {
            return uint.MaxValue;
        }
        return time < TimeSpan.Zero
            ? throw new ArgumentOutOfRangeException(parameter, time, "It must not be negative.")
            : (uint)Math.Min(Math.Ceiling(time.TotalMilliseconds), uint.MaxValue);
    }

    public static T Required<T>(T? value, [CallerArgumentExpression("value")] string parameter = "") where T : class =>
        value ?? throw new ArgumentNullException(parameter);

    private static byte[] Encode(string text, string parameter)
    {
        if (text.Contains('\0'))
        {
            throw new ArgumentException("It must not contain a null character.", parameter);
        }
        byte[] bytes = new byte[Encoding.UTF8.GetByteCount(text) + 1];
        Encoding.UTF8.GetBytes(text, bytes);
        return bytes;
    }

    private static void RefuseNegative(long value, string parameter) =>
        throw new ArgumentOutOfRangeException(parameter, value, "It must not be negative.");

    private sealed record Encoded(string Text, byte[] Bytes);
}
