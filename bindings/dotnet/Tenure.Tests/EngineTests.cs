namespace Tenure.Tests;

/// <summary>The adapters, on the engines that ./dev installs.</summary>
internal static unsafe class EngineTests
{
    private static readonly string Conda = Path.Combine(Environment.GetEnvironmentVariable("TENURE_CACHE")!, "conda");

    public static void OnnxRuntimeChargesTheScope()
    {
        IntPtr library = NativeLibrary.Load($"{Conda}/onnxruntime/lib/libonnxruntime.so");
        IntPtr* entry = ((delegate* unmanaged<IntPtr*>)NativeLibrary.GetExport(library, "OrtGetApiBase"))();
        IntPtr* api = ((delegate* unmanaged<uint, IntPtr*>)entry[0])(16);
        const int CreateEnv = 3, CreateSessionFromArray = 8, CreateSessionOptions = 10, ReleaseSession = 95;
        IntPtr environment, raw, session;
        byte noName = 0;
        Equal(IntPtr.Zero, ((delegate* unmanaged<int, byte*, IntPtr*, IntPtr>)api[CreateEnv])(3, &noName, &environment));
        Equal(IntPtr.Zero, ((delegate* unmanaged<IntPtr*, IntPtr>)api[CreateSessionOptions])(&raw));
        using var scope = new Scope("model");
        using SessionOptions options = Engines.PoolOnnxRuntime(scope, new SessionOptions(raw));
        byte[] model = File.ReadAllBytes(Environment.GetEnvironmentVariable("WEIGHTY_MODEL")!);
        fixed (byte* bytes = model)
        {
            var create = (delegate* unmanaged<IntPtr, byte*, nint, IntPtr, IntPtr*, IntPtr>)api[CreateSessionFromArray];
            Equal(IntPtr.Zero, create(environment, bytes, model.Length, raw, &session));
        }
        True(scope.LiveBytes >= 2 << 20);
        ((delegate* unmanaged<IntPtr, void>)api[ReleaseSession])(session);
        Equal(0, scope.LiveBytes);
    }

    public static void GgmlChargesTheScopeAndIsRefusedOverItsBudget()
    {
        IntPtr ggml = NativeLibrary.Load($"{Conda}/llama/lib/libggml-base.so");
        using var scope = new Scope("model", "4M");
        Engines.PoolLlama(scope);
        IntPtr type = ((delegate* unmanaged<IntPtr>)NativeLibrary.GetExport(ggml, "ggml_backend_cpu_buffer_type"))();
        var allocate = (delegate* unmanaged<IntPtr, nuint, IntPtr>)NativeLibrary.GetExport(ggml, "ggml_backend_buft_alloc_buffer");
        Equal(IntPtr.Zero, allocate(type, 8 << 20));
        IntPtr buffer = allocate(type, 1 << 20);
        Equal(1 << 20, scope.LiveBytes);
        ((delegate* unmanaged<IntPtr, void>)NativeLibrary.GetExport(ggml, "ggml_backend_buffer_free"))(buffer);
        Equal(0, scope.LiveBytes);
    }

    public static void WhatCannotTakeEffectSaysSo()
    {
        Contains("libc10 is not loaded", Throws<UnavailableException>(() => Engines.PoolTorch(Scope.Current)).Message);
        using var file = new Microsoft.Win32.SafeHandles.SafeFileHandle(IntPtr.Zero, false);
        Throws<ArgumentException>(() => Engines.PoolOnnxRuntime(Scope.Current, file));
    }

    /// <summary>As the engine's own class, which is a SafeHandle of this name.</summary>
    private sealed class SessionOptions : SafeHandle
    {
        public SessionOptions(IntPtr raw) : base(IntPtr.Zero, false) => SetHandle(raw);

        public override bool IsInvalid => handle == IntPtr.Zero;

        protected override bool ReleaseHandle() => true;
    }
}
