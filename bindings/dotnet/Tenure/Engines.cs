namespace Tenure;

/// <summary>
/// One call puts an engine's memory on the shared pool, charged to a scope. One that cannot take effect throws
/// <see cref="UnavailableException"/>. Over a budget, a request fails in the engine's own way.
/// </summary>
public static class Engines
{
    /// <summary>
    /// Returns <paramref name="options"/>, which are ONNX Runtime's <c>SessionOptions</c>. Sessions that are made with
    /// them, until the next call, charge <paramref name="scope"/> for life.
    /// </summary>
    public static T PoolOnnxRuntime<T>(Scope scope, T options) where T : SafeHandle
    {
        // This assembly does not depend on the engine's, and another kind of handle would crash it.
        Type? type = Arguments.Required(options).GetType();
        while (type is not null && type.Name != "SessionOptions")
        {
            type = type.BaseType;
        }
        if (type is null)
        {
            throw new ArgumentException("It must be ONNX Runtime's SessionOptions.", nameof(options));
        }
        Check(scope, tenure_pool_onnxruntime(Arguments.Required(scope).Handle, IntPtr.Zero, options));
        return options;
    }

    /// <summary>llama.cpp's host buffers from now on. Load the engine first.</summary>
    public static void PoolLlama(Scope scope) => Check(scope, tenure_pool_llama(Arguments.Required(scope).Handle));

    /// <summary>PyTorch's CPU tensors from now on. Load the engine first.</summary>
    public static void PoolTorch(Scope scope) => Check(scope, tenure_pool_torch(Arguments.Required(scope).Handle));

    private static void Check(Scope scope, int status)
    {
        GC.KeepAlive(scope);
        Errors.Check(status);
    }
}
