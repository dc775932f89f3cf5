//! What Android and AndroidX require of the class in each role.

use dexsmith_analysis::hierarchy::is_platform_name;
use dexsmith_apk::Role;
use dexsmith_base::Mutf8;

/// The parameter lists of alternative constructors.
type Constructors = &'static [&'static [&'static str]];

const CONTEXT: &str = "Landroid/content/Context;";
const ATTRIBUTE_SET: &str = "Landroid/util/AttributeSet;";

const DEFAULT: Constructors = &[&[]];
const FROM_CONTEXT: Constructors = &[&[CONTEXT]];
const FROM_XML: Constructors = &[&[CONTEXT, ATTRIBUTE_SET]];

/// The conditions for instantiating a class by reflection.
pub(super) struct Requirements {
    /// The role, with its article, for messages.
    pub description: &'static str,
    /// The class must be a subtype of one of these, if there are any.
    pub supertypes: &'static [&'static str],
    /// One of these must be public. Empty if the class is only loaded.
    pub constructors: Constructors,
    /// False if the caller uses `setAccessible`.
    pub needs_public_class: bool,
}

impl Requirements {
    pub fn for_role(role: Role) -> Self {
        let (description, supertypes, constructors): (_, &[_], Constructors) = match role {
            Role::Application => ("an application class", &["Landroid/app/Application;"], DEFAULT),
            Role::Activity => ("an activity", &["Landroid/app/Activity;"], DEFAULT),
            Role::Service => ("a service", &["Landroid/app/Service;"], DEFAULT),
            Role::Receiver => ("a receiver", &["Landroid/content/BroadcastReceiver;"], DEFAULT),
            Role::Provider => ("a provider", &["Landroid/content/ContentProvider;"], DEFAULT),
            Role::Instrumentation => ("an instrumentation", &["Landroid/app/Instrumentation;"], DEFAULT),
            Role::BackupAgent => ("a backup agent", &["Landroid/app/backup/BackupAgent;"], DEFAULT),
            Role::ComponentFactory => {
                ("a component factory", &["Landroid/app/AppComponentFactory;"], DEFAULT)
            }
            Role::ZygotePreload => ("a zygote preloader", &["Landroid/app/ZygotePreload;"], DEFAULT),
            Role::Initializer => ("a startup initializer", &["Landroidx/startup/Initializer;"], DEFAULT),
            Role::View => ("a view", &["Landroid/view/View;"], FROM_XML),
            Role::Fragment => (
                "a fragment",
                &[
                    "Landroidx/fragment/app/Fragment;",
                    "Landroid/app/Fragment;",
                    "Landroid/support/v4/app/Fragment;",
                ],
                DEFAULT,
            ),
            Role::Preference => (
                "a preference",
                &[
                    "Landroidx/preference/Preference;",
                    "Landroid/preference/Preference;",
                    "Landroid/support/v7/preference/Preference;",
                ],
                FROM_XML,
            ),
            Role::Drawable => ("a drawable", &["Landroid/graphics/drawable/Drawable;"], DEFAULT),
            Role::Behavior => (
                "a behavior",
                &[
                    "Landroidx/coordinatorlayout/widget/CoordinatorLayout$Behavior;",
                    "Landroid/support/design/widget/CoordinatorLayout$Behavior;",
                ],
                FROM_XML,
            ),
            Role::LayoutManager => (
                "a layout manager",
                &[
                    "Landroidx/recyclerview/widget/RecyclerView$LayoutManager;",
                    "Landroid/support/v7/widget/RecyclerView$LayoutManager;",
                ],
                &[&[CONTEXT, ATTRIBUTE_SET, "I", "I"], &[]],
            ),
            Role::ActionView => ("an action view", &["Landroid/view/View;"], FROM_CONTEXT),
            Role::ActionProvider => (
                "an action provider",
                &[
                    "Landroidx/core/view/ActionProvider;",
                    "Landroid/view/ActionProvider;",
                    "Landroid/support/v4/view/ActionProvider;",
                ],
                FROM_CONTEXT,
            ),
            Role::Transition => (
                "a transition",
                &["Landroid/transition/Transition;", "Landroidx/transition/Transition;"],
                FROM_XML,
            ),
            Role::PathMotion => (
                "a path motion",
                &["Landroid/transition/PathMotion;", "Landroidx/transition/PathMotion;"],
                FROM_XML,
            ),
            Role::ServiceProvider => ("a service provider", &[], DEFAULT),
            Role::ArgumentType => ("an argument type", &[], &[]),
            Role::CustomElement | Role::PossibleClass | Role::Text | Role::ClickHandler => {
                ("a class", &[], &[])
            }
        };
        // The inflaters make their constructors accessible, except that of drawables.
        let needs_public_class = constructors == DEFAULT;
        Self { description, supertypes, constructors, needs_public_class }
    }

    /// Returns true if a supertype is part of the app, where an obfuscator may have renamed or removed it.
    pub fn has_library_supertype(&self) -> bool {
        self.supertypes.iter().any(|supertype| !is_platform_name(Mutf8::new(supertype.as_bytes())))
    }
}
