using System.Reflection;
using Microsoft.Win32.SafeHandles;

namespace Tenure.Tool;

/// <summary>
/// Unpacks the embedded build into CACHE/tenure-UID/KEY, since NuGet keeps no file modes and the tool's own folder may
/// be read-only. It stays there, since watched programs and their recordings name its files. The jar's Installation
/// follows the same rules.
/// </summary>
internal static class Installation
{
    // Others may read, since a watched program may change its user.
    private const uint Mode = 0b111_101_101, OwnerOnly = 0b111_000_000, OthersWrite = 0b000_010_010;
    private const uint Kind = 0xf000, Folder = 0x4000;

    private static readonly Assembly Carrier = typeof(Installation).Assembly;

    /// <summary>Returns the folder that has the resources whose names start with <paramref name="build"/>.</summary>
    public static string Unpack(string build)
    {
        string[] files = Carrier.GetManifestResourceNames().Where(name => name.StartsWith(build, StringComparison.Ordinal)).ToArray();
        if (files.Length == 0)
        {
            throw new PlatformNotSupportedException($"this package has no {build}bin/tenure. Use one that was built for this processor.");
        }
        uint user = Libc.geteuid();
        var problems = new List<string>();
        foreach (string cache in Caches(user))
        {
            try
            {
                // A home may be shared by machines with either processor.
                string key = $"{Carrier.ManifestModule.ModuleVersionId:N}-{build.TrimEnd('/')}";
                string prefix = Path.Combine(OwnFolder(cache, user), key);
                Fill(prefix, files.ToDictionary(name => Path.Combine(prefix, name[build.Length..])));
                return prefix;
            }
            catch (Exception error) when (error is IOException or UnauthorizedAccessException)
            {
                problems.Add($"{cache} ({error.Message})");
            }
        }
        throw new IOException($"cannot unpack the command into {string.Join(" or ", problems)}. " +
            "Set XDG_CACHE_HOME to a folder that you can write to, and that is not mounted noexec.");
    }

    private static IEnumerable<string> Caches(uint user)
    {
        static string? Absolute(string variable) => Environment.GetEnvironmentVariable(variable) is { } path && path.StartsWith('/') ? path : null;
        // A program that root starts as another user cannot read root's home.
        string? usual = user == 0 ? "/var/cache" : Absolute("HOME") is { } home ? Path.Combine(home, ".cache") : null;
        return new[] { Absolute("XDG_CACHE_HOME"), usual, Absolute("TMPDIR") ?? "/tmp" }.OfType<string>();
    }

    private static string OwnFolder(string cache, uint user)
    {
        string folder = Path.Combine(cache, $"tenure-{user}");
        MakeFolder(folder);
        Libc.Check(Libc.statx(Libc.WorkingDirectory, Libc.Text(folder), Libc.NoFollow, Libc.BasicStatus, out Libc.Status found), folder);
        return found.User == user && (found.Mode & (Kind | OthersWrite)) == Folder
            ? folder
            : throw new IOException($"{folder} is not a folder that only you can write to");
    }

    private static void MakeFolder(string folder)
    {
        if (Directory.Exists(folder))
        {
            return;
        }
        MakeFolder(Path.GetDirectoryName(folder)!);
        int result = Libc.mkdir(Libc.Text(folder), Mode);
        if (result == 0 || Marshal.GetLastWin32Error() != Libc.Exists)
        {
            Libc.Check(result, folder);
            Libc.Check(Libc.chmod(Libc.Text(folder), Mode), folder);
        }
    }

    /// <summary>Also puts back what a cleaner of old files has taken. A file that is there may be in use, and is left alone.</summary>
    private static void Fill(string prefix, Dictionary<string, string> resourceByPath)
    {
        MakeFolder(prefix);
        if (resourceByPath.All(file => IsWhole(file.Key, file.Value)))
        {
            CheckRuns(Path.Combine(prefix, "bin/tenure"));
            return;
        }
        string lockFile = Path.Combine(prefix, "lock"), part = Path.Combine(prefix, "part");
        int descriptor = Libc.Check(Libc.creat(Libc.Text(lockFile), OwnerOnly), lockFile);
        using var held = new SafeFileHandle((IntPtr)descriptor, ownsHandle: true);
        Libc.Check(Libc.flock(descriptor, Libc.ExclusiveLock), lockFile);
        CheckRuns(lockFile);
        foreach ((string path, string resource) in resourceByPath.Where(file => !IsWhole(file.Key, file.Value)))
        {
            using (Stream packed = Carrier.GetManifestResourceStream(resource)!)
            using (var copy = new FileStream(new SafeFileHandle((IntPtr)Libc.Check(Libc.creat(Libc.Text(part), Mode), part), true), FileAccess.Write))
            {
                packed.CopyTo(copy);
            }
            Libc.Check(Libc.chmod(Libc.Text(part), Mode), part);
            MakeFolder(Path.GetDirectoryName(path)!);
            File.Move(part, path, overwrite: true);
        }
    }

    private static bool IsWhole(string path, string resource)
    {
        using Stream packed = Carrier.GetManifestResourceStream(resource)!;
        return new FileInfo(path) is { Exists: true } file && file.Length == packed.Length;
    }

    private static void CheckRuns(string file)
    {
        if (Libc.access(Libc.Text(file), Libc.CanExecute) != 0)
        {
            throw new IOException("programs cannot run from there");
        }
    }
}
