using System.Collections.Concurrent;

namespace Tenure.Interop;

/// <summary>Turns the caller's line, which the compiler supplies, into a site number.</summary>
internal static class Sites
{
    public const uint None = uint.MaxValue;
    private const uint CSharp = 2;
    private const int MostKnown = 100_000;

    // The compiler's strings are interned, so the common case compares references and hashes no text.
    private static readonly Place?[] Recent = new Place?[4096];
    private static readonly ConcurrentDictionary<(int, string, string), Place> Known = new();
    private static int knownCount;

    public static bool Enabled { get; set; } = true;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static uint At(int line, string? file, string? member)
    {
        if (!Enabled || file is null || member is null)
        {
            return None;
        }
        ref Place? slot = ref Recent[(line + (file.Length * 509) + (member.Length * 131)) & (Recent.Length - 1)];
        Place? place = slot;
        if (place is null || place.Line != line || !ReferenceEquals(place.File, file) || !ReferenceEquals(place.Member, member))
        {
            slot = place = Find(line, file, member);
        }
        return place.Site;
    }

    private static unsafe Place Find(int line, string file, string member)
    {
        if (Known.TryGetValue((line, file, member), out Place? place))
        {
            return place;
        }
        uint site;
        fixed (byte* function = Arguments.Utf8(member == "<Main>$" ? "Main" : member), path = Arguments.Utf8(file))
        {
            RawFrame frame = Sized<RawFrame>() with { Language = CSharp, Function = function, File = path, Line = (uint)Math.Max(line, 0) };
            Errors.Check(tenure_site_register(&frame, 1, &site));
        }
        place = new Place(line, file, member, site);
        if (knownCount < MostKnown && Known.TryAdd((line, file, member), place))
        {
            Interlocked.Increment(ref knownCount);
        }
        return place;
    }

    private sealed record Place(int Line, string File, string Member, uint Site);
}
