-- Answers the gate's `grants_url` from the clinic's own tables, so that a change of staff counts at once.
-- Supabase serves it at /rest/v1/rpc/visto_grants, and the gate calls it with the person's own token.

create table public.staff_permissions (
  user_id uuid not null references auth.users (id) on delete cascade,
  -- These become parts of a grant, so neither may hold a separator.
  clinic text not null check (clinic ~ '^[a-z0-9_-]+$'),
  permission text not null check (permission ~ '^[a-z0-9_.-]+$'),
  primary key (user_id, clinic, permission)
);

-- People read their own rows and write none.
alter table public.staff_permissions enable row level security;
revoke all on public.staff_permissions from anon, authenticated;
grant select on public.staff_permissions to authenticated;
create policy "Staff read their own permissions" on public.staff_permissions
  for select to authenticated using (user_id = (select auth.uid()));

-- `stable`, because the gate asks with GET. It takes no argument, so nobody can ask about someone else.
create function public.visto_grants() returns jsonb
language sql stable security invoker set search_path = ''
as $$
  select coalesce(jsonb_agg(permission || '@clinic/' || clinic order by clinic, permission), '[]')
  from public.staff_permissions
  where user_id = (select auth.uid());
$$;

revoke execute on function public.visto_grants() from public, anon;
grant execute on function public.visto_grants() to authenticated;
