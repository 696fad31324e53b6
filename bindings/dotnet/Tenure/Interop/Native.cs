namespace Tenure.Interop;

/// <summary>The calls of include/tenure. They take pointers, not references, so that the JIT needs no stubs.</summary>
internal static unsafe partial class Native
{
    static Native() => NativeLibrary.SetDllImportResolver(typeof(Native).Assembly, Loader.Resolve);

    /// <summary>A struct of zeros, but for its leading size.</summary>
    public static T Sized<T>() where T : unmanaged
    {
        T value = default;
        *(int*)&value = sizeof(T);
        return value;
    }

    public static string TextAt(IntPtr utf8) => Marshal.PtrToStringUTF8(utf8) ?? "";

    [DllImport(Loader.Name)] public static extern IntPtr tenure_version();
    [DllImport(Loader.Name)] public static extern int tenure_space_parse(byte* name, uint* space);
    [DllImport(Loader.Name)] public static extern IntPtr tenure_space_name(uint space);
    [DllImport(Loader.Name)] public static extern int tenure_size_parse(byte* text, ulong* bytes);
    [DllImport(Loader.Name)] public static extern int tenure_site_register(RawFrame* frames, nuint count, uint* site);
    [DllImport(Loader.Name)] public static extern IntPtr tenure_report_text(IntPtr report);
    [DllImport(Loader.Name)] public static extern nuint tenure_report_count(IntPtr report);
    [DllImport(Loader.Name)] public static extern RawEntry* tenure_report_entry(IntPtr report, nuint index);
    [DllImport(Loader.Name)] public static extern void tenure_report_free(IntPtr report);
    [DllImport(Loader.Name)] public static extern IntPtr tenure_last_error();
    [DllImport(Loader.Name)] public static extern IntPtr tenure_last_report();
    [DllImport(Loader.Name)] public static extern ulong tenure_process_scope();
    [DllImport(Loader.Name)] public static extern int tenure_scope_create(ulong owner, byte* name, uint site, ulong* scope);
    [DllImport(Loader.Name)] public static extern int tenure_pool_onnxruntime(ulong scope, IntPtr apiBase, SafeHandle options);
    [DllImport(Loader.Name)] public static extern int tenure_pool_llama(ulong scope);
    [DllImport(Loader.Name)] public static extern int tenure_pool_torch(ulong scope);
    [DllImport(Loader.Name)] public static extern int tenure_seal(ulong scope, int isSealed);
    [DllImport(Loader.Name)] public static extern int tenure_set_budget(ulong scope, uint space, ulong bytes);
    [DllImport(Loader.Name)] public static extern int tenure_scope_usage(ulong scope, uint space, RawUsage* usage);
    [DllImport(Loader.Name)] public static extern int tenure_add_pressure_callback(delegate* unmanaged<IntPtr, uint, ulong, void> callback, IntPtr context);
    [DllImport(Loader.Name)] public static extern void tenure_set_pressure_window(uint milliseconds);
    [DllImport(Loader.Name)] public static extern int tenure_allocate(ulong owner, ulong bytes, RawBufferOptions* options, ulong* buffer);
    [DllImport(Loader.Name)] public static extern int tenure_derive(ulong source, ulong bytes, RawBufferOptions* options, ulong* buffer);
    [DllImport(Loader.Name)] public static extern int tenure_reserve(ulong owner, uint space, ulong bytes, uint site, ulong* reservation);
    [DllImport(Loader.Name)] public static extern int tenure_adopt(ulong owner, IntPtr pointer, byte* type, delegate* unmanaged<IntPtr, IntPtr, int> destructor, RawAdoptOptions* options, ulong* made);
    [DllImport(Loader.Name)] public static extern int tenure_run_destructor(ulong handle);
    [DllImport(Loader.Name)] public static extern int tenure_move(ulong handle, ulong owner);
    [DllImport(Loader.Name)] public static extern int tenure_retain(ulong holder, ulong target);
    [DllImport(Loader.Name)] public static extern int tenure_unretain(ulong holder, ulong target);
    [DllImport(Loader.Name)] public static extern int tenure_lease_release(ulong lease);
    [DllImport(Loader.Name)] public static extern int tenure_close(ulong handle);
    [DllImport(Loader.Name)] public static extern int tenure_unload(ulong handle, uint milliseconds);
    [DllImport(Loader.Name)] public static extern int tenure_abandon(ulong handle);
    [DllImport(Loader.Name)] public static extern int tenure_drain();
    [DllImport(Loader.Name)] public static extern int tenure_why(ulong handle, IntPtr* report);
    [DllImport(Loader.Name)] public static extern int tenure_list(ulong handle, IntPtr* report);
    [DllImport(Loader.Name)] public static extern int tenure_describe(ulong handle, IntPtr* report);
    [DllImport(Loader.Name)] public static extern int tenure_state(ulong handle, uint* state);
    [DllImport(Loader.Name)] public static extern int tenure_scope_of(ulong handle, ulong* scope);
    [DllImport(Loader.Name)] public static extern int tenure_record(byte* folder);
    [DllImport(Loader.Name)] public static extern int tenure_snapshot();

    [DllImport(Loader.Name)] public static extern int tenure_buffer_inspect(ulong buffer, RawBufferInfo* info);
    [DllImport(Loader.Name)] public static extern int tenure_set_encoding(ulong buffer, ulong bytes, ulong decodedBytes, ulong encoding);
    [DllImport(Loader.Name)] public static extern int tenure_view(ulong owner, ulong source, ulong offset, ulong bytes, byte* name, uint site, ulong* view);
    [DllImport(Loader.Name)] public static extern int tenure_wrap(ulong owner, IntPtr address, delegate* unmanaged<IntPtr, IntPtr, int> destructor, RawAdoptOptions* options, ulong* buffer);
    [DllImport(Loader.Name)] public static extern int tenure_device_count(uint* count);
    [DllImport(Loader.Name)] public static extern int tenure_stream_create(ulong owner, uint device, uint site, ulong* stream);
    [DllImport(Loader.Name)] public static extern int tenure_stream_wrap(ulong owner, uint device, IntPtr cudaStream, uint site, ulong* stream);
    [DllImport(Loader.Name)] public static extern int tenure_stream_synchronize(ulong stream);
    [DllImport(Loader.Name)] public static extern int tenure_stream_wait(ulong stream, ulong earlier);
    [DllImport(Loader.Name)] public static extern int tenure_lease_with(ulong handle, RawLeaseOptions* options, RawLease* lease);
    [DllImport(Loader.Name)] public static extern int tenure_fill(ulong buffer, byte value, ulong stream);
    [DllImport(Loader.Name)] public static extern int tenure_copy(ulong target, ulong source, ulong stream);
    [DllImport(Loader.Name)] public static extern int tenure_copy_range(ulong target, ulong targetOffset, ulong source, ulong sourceOffset, ulong bytes, ulong stream);
    [DllImport(Loader.Name)] public static extern int tenure_write(ulong buffer, ulong offset, void* data, ulong bytes);
    [DllImport(Loader.Name)] public static extern int tenure_read(ulong buffer, ulong offset, void* data, ulong bytes);
    [DllImport(Loader.Name)] public static extern int tenure_workspace_create(ulong owner, RawWorkspaceOptions* options, ulong* workspace);
    [DllImport(Loader.Name)] public static extern int tenure_workspace_reset(ulong workspace);
    [DllImport(Loader.Name)] public static extern int tenure_workspace_inspect(ulong workspace, RawWorkspaceInfo* info);
    [DllImport(Loader.Name)] public static extern int tenure_collect(ulong buffer, ulong* freedBytes);
    [DllImport(Loader.Name)] public static extern int tenure_restore(ulong buffer);
    [DllImport(Loader.Name)] public static extern int tenure_purge(uint space, ulong* releasedBytes);
    [DllImport(Loader.Name)] public static extern int tenure_release_context(uint device);
    [DllImport(Loader.Name)] public static extern int tenure_release_graph_memory();
    [DllImport(Loader.Name)] public static extern int tenure_space_inspect(uint space, RawSpaceFigures* figures);
    [DllImport(Loader.Name)] public static extern int tenure_device_traffic(uint device, uint direction, RawTraffic* traffic);

    [DllImport(Loader.Name)] public static extern int tenure_plan_create(out PlanHandle plan);
    [DllImport(Loader.Name)] public static extern void tenure_plan_free(IntPtr plan);
    [DllImport(Loader.Name)] public static extern int tenure_plan_add_slot(PlanHandle plan, RawPlanSlot* slot, uint* index);
    [DllImport(Loader.Name)] public static extern int tenure_plan_add_buffer(PlanHandle plan, RawPlanBuffer* buffer, uint* index);
    [DllImport(Loader.Name)] public static extern int tenure_plan_add_node(PlanHandle plan, RawPlanNode* node, uint* index);
    [DllImport(Loader.Name)] public static extern int tenure_plan_solve(PlanHandle plan, RawPlanOptions* options);
    [DllImport(Loader.Name)] public static extern int tenure_plan_get_need(PlanHandle plan, uint slot, RawPlanNeed* need);
    [DllImport(Loader.Name)] public static extern int tenure_plan_get_place(PlanHandle plan, uint index, RawPlanPlace* place);
    [DllImport(Loader.Name)] public static extern int tenure_arena_create(ulong owner, byte* name, uint site, ulong* arena);
    [DllImport(Loader.Name)] public static extern int tenure_plan_reserve(PlanHandle plan, ulong arena, uint site);
}
