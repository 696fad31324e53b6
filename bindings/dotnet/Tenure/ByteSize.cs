namespace Tenure;

/// <summary>A size, from a number of bytes or from text such as "64M", "1.5 GiB" or "8gb".</summary>
public readonly record struct ByteSize
{
    public ByteSize(long bytes) => Bytes = (long)Arguments.Unsigned(bytes);

    public long Bytes { get; }

    public static implicit operator ByteSize(long bytes) => new(bytes);

    public static implicit operator ByteSize(string text) => Parse(text);

    // So that a setting that is absent means no budget.
    public static implicit operator ByteSize?(string? text) => text is null ? default(ByteSize?) : Parse(text);

    public static unsafe ByteSize Parse(string text)
    {
        ulong bytes;
        fixed (byte* raw = Arguments.Utf8(Arguments.Required(text), nameof(text)))
        {
            Errors.Check(tenure_size_parse(raw, &bytes));
        }
        return new ByteSize((long)Math.Min(bytes, long.MaxValue));
    }
}
