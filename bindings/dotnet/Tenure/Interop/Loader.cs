using System.Reflection;

namespace Tenure.Interop;

/// <summary>Finds the one libtenure of this process.</summary>
internal static unsafe class Loader
{
    public const string Name = "libtenure.so";
    private const string Soname = "libtenure.so.1";
    private const string Variable = "TENURE_LIBRARY";
    private const uint NeededLevel = 2;
    private const int LazyIfLoaded = 1 | 4; // RTLD_LAZY | RTLD_NOLOAD

    private static readonly Lazy<IntPtr> Library = new(Load);

    public static IntPtr Resolve(string name, Assembly assembly, DllImportSearchPath? path) =>
        name == Name ? Library.Value : IntPtr.Zero;

    private static IntPtr Load()
    {
        if (!OperatingSystem.IsLinux() || RuntimeInformation.ProcessArchitecture is not (Architecture.X64 or Architecture.Arm64))
        {
            throw new PlatformNotSupportedException("tenure runs only on Linux, on x86-64 and aarch64");
        }
        string own = Path.Combine(AppContext.BaseDirectory, Name);
        IntPtr library;
        fixed (byte* soname = Arguments.Utf8(Soname))
        {
            library = dlopen(soname, LazyIfLoaded);
        }
        if (library != IntPtr.Zero)
        {
            return Checked(library, $"It was loaded before this assembly, so its own copy ({own}) cannot be used. Update the tenure that loaded it.");
        }
        if (Environment.GetEnvironmentVariable(Variable) is { Length: > 0 } chosen)
        {
            string advice = $"Point {Variable} at a current {Soname}, or unset it to use the package's copy ({own}).";
            return Checked(Open(() => NativeLibrary.Load(chosen), $"{Variable} is {chosen}, which cannot be loaded. {advice}"), advice);
        }
        string remedy = $"Reference the Tenure package and publish for linux-x64 or linux-arm64, or set {Variable} to the path of a current {Soname}.";
        IntPtr OwnOrSystem()
        {
            Assembly assembly = typeof(Loader).Assembly;
            return NativeLibrary.TryLoad(Name, assembly, null, out IntPtr found) || NativeLibrary.TryLoad(Soname, out found)
                ? found
                : NativeLibrary.Load(own);
        }
        return Checked(Open(OwnOrSystem, $"tenure's native library is not in {AppContext.BaseDirectory}, or cannot be loaded. {remedy}"), remedy);
    }

    private static IntPtr Open(Func<IntPtr> load, string failure)
    {
        try
        {
            return load();
        }
        catch (Exception error) when (error is DllNotFoundException or BadImageFormatException)
        {
            throw new DllNotFoundException(failure, error);
        }
    }

    private static IntPtr Checked(IntPtr library, string advice)
    {
        if (!NativeLibrary.TryGetExport(library, "tenure_abi_level", out IntPtr function))
        {
            throw new DllNotFoundException($"The library that was loaded is not tenure's. {advice}");
        }
        uint level = ((delegate* unmanaged<uint>)function)();
        if (level < NeededLevel)
        {
            IntPtr* info = stackalloc IntPtr[4]; // Dl_info, which starts with the path
            string? path = dladdr(function, info) != 0 ? Marshal.PtrToStringUTF8(info[0]) : Soname;
            throw new DllNotFoundException($"{path} is too old: it has ABI level {level}, and {NeededLevel} is needed. {advice}");
        }
        return library;
    }

    [DllImport("libdl.so.2")] private static extern IntPtr dlopen(byte* name, int flags);
    [DllImport("libdl.so.2")] private static extern int dladdr(IntPtr address, IntPtr* info);
}
